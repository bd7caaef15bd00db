#pragma once

#include <gmock/gmock.h>

#include "support/tensors.h"

// Each operation of a backend against the reference on the CPU. One file of each program instantiates it.
namespace nmt {

using Results = std::vector<Tensor>;

constexpr Dropout kSuiteDropout{.rate = 0.3, .key = 0xfedcba9876543210U, .token_offset = 77};
constexpr std::array<int64_t, 4> kWidths = {3, 32, 45, 530};

struct TestedBackend {
  std::string name;
  c10::Device device;
  at::ScalarType type;
  std::function<std::unique_ptr<Backend>()> make_backend;
};

inline std::string name_of_backend(const testing::TestParamInfo<TestedBackend>& backend) {
  return backend.param.name + "_" + c10::toString(backend.param.type);
}

class AgainstReference : public testing::TestWithParam<TestedBackend> {
 protected:
  // The backend's result, then the reference's. The tensors that `compute` makes here are on each one's device.
  template <typename Compute>
  auto on_both(const Compute& compute) {
    device_ = GetParam().device;
    auto fast = compute(*GetParam().make_backend());
    device_ = at::kCPU;
    return std::pair{fast, compute(*make_reference_backend(at::kCPU))};
  }

  void expect_same(const std::function<Results(Backend&)>& compute) {
    const auto [fast, reference] = on_both(compute);
    ASSERT_EQ(fast.size(), reference.size());
    for (size_t i = 0; i < fast.size(); ++i) {
      // Both round a float32 result once, so in 16 bits only a few elements differ, by one unit.
      const double tolerance = fast[i].element_size() == 2 ? 1e-3 : 2e-5;
      EXPECT_LT(relative_error(fast[i], reference[i]), tolerance) << "result " << i << ", " << fast[i].sizes();
    }
  }

  // Enough for several threads, or several of a GPU's blocks.
  static int64_t many_rows() { return GetParam().device.is_cpu() ? 301 : 67; }

  Tensor floats(at::IntArrayRef shape, uint64_t seed) const { return random_tensor(shape, seed).to(device_); }

  Tensor activations(at::IntArrayRef shape, uint64_t seed) const {
    return random_tensor(shape, seed).to(GetParam().type).to(device_);
  }

  Tensor random_ids(int64_t count, uint64_t bound, uint64_t seed) const {
    RandomStream random(seed);
    TokenIds ids(count);
    for (TokenId& id : ids) id = static_cast<TokenId>(random.below(bound));
    return upload(ids, device_);
  }

 private:
  c10::Device device_ = at::kCPU;
};

TEST_P(AgainstReference, Gemm) {
  // The larger ones span several blocks of rows, columns and depth.
  for (const auto& [rows, inner, columns] : {std::array<int64_t, 3>{70, 33, 45},
                                             {1, 8, 5},
                                             {9, 1, 4},
                                             {6, 7, 1},
                                             {1, 1, 1},
                                             {96, 64, 128},
                                             {13, 300, 2300},
                                             {1000, 531, 900}}) {
    if (rows == 1000 && GetParam().type == at::kHalf) continue;  // Its blocks are float32's.
    for (int transposed = 0; transposed < 4; transposed += rows == 1000 ? 3 : 1) {
      expect_same([&](Backend& backend) {
        const Tensor left = transposed % 2 == 1 ? activations({inner, rows}, 1).t() : activations({rows, inner}, 1);
        const Tensor right =
            transposed / 2 == 1 ? activations({columns, inner}, 2).t() : activations({inner, columns}, 2);
        const Tensor sum = floats({rows, columns}, 3);
        const Tensor replaced = sum.mul(NAN).to(left.dtype());
        backend.gemm(left, right, sum, Write::kAdd);
        backend.gemm(left, right, replaced, Write::kReplace);
        return Results{sum, replaced};
      });
    }
  }
}

TEST_P(AgainstReference, FusedLinear) {
  for (const Dropout& dropout : {Dropout{}, kSuiteDropout}) {
    for (const int64_t rows : {int64_t{20}, many_rows()}) {
      expect_same([&](Backend& backend) {
        const Tensor residual = floats({rows, 200}, 1);
        Results results{residual.mul(NAN), residual.mul(NAN)};
        const Pointwise step{floats({200}, 2), Activation::kRelu, dropout};
        backend.linear(activations({rows, 90}, 3), activations({200, 90}, 4), step, {}, results[0]);
        backend.linear(activations({rows, 90}, 3), activations({200, 90}, 4), {.bias = step.bias, .dropout = dropout},
                       residual, results[1]);
        return results;
      });
    }
  }
}

TEST_P(AgainstReference, Embedding) {
  for (const int64_t width : kWidths) {
    expect_same([&](Backend& backend) {
      const Tensor ids = random_ids(many_rows(), 20, 1);
      const Tensor gradient = floats({20, width}, 2);
      backend.embed_backward(floats({many_rows(), width}, 3), ids, 1.5, gradient);
      return Results{
          backend.embed(floats({20, width}, 4), ids, 1.5, floats({9, width}, 5), random_ids(many_rows(), 9, 6)),
          gradient};
    });
  }
}

TEST_P(AgainstReference, BiasActivationDropoutResidual) {
  for (const int64_t width : kWidths) {
    for (const Activation activation :
         {Activation::kIdentity, Activation::kRelu, Activation::kGelu, Activation::kSwish, Activation::kGeluTanh}) {
      for (const Dropout& dropout : {Dropout{}, kSuiteDropout}) {
        expect_same([&](Backend& backend) {
          const Pointwise step{floats({width}, 1), activation, dropout};
          const Tensor input = activations({many_rows(), width}, 2).mul(3);
          const Tensor output = input.clone();
          const Tensor with_residual = input.new_empty(input.sizes(), at::kFloat);
          backend.activate(step, output, {}, output);
          backend.activate(step, input, floats({many_rows(), width}, 3), with_residual);
          const Tensor gradient = activations({many_rows(), width}, 4);
          const Tensor bias_gradient = floats({width}, 5);
          backend.activate_backward(step, activation == Activation::kRelu ? output : input, gradient, gradient,
                                    bias_gradient);
          return Results{output, with_residual, gradient, bias_gradient};
        });
      }
    }
  }
}

TEST_P(AgainstReference, GatedActivation) {
  for (const int64_t width : kWidths) {
    for (const Activation activation :
         {Activation::kRelu, Activation::kGelu, Activation::kSwish, Activation::kGeluTanh}) {
      expect_same([&](Backend& backend) {
        const Pointwise step{width == 32 ? Tensor() : floats({2 * width}, 1), activation, kSuiteDropout, true};
        const Tensor input = activations({many_rows(), 2 * width}, 2).mul(3);
        Results results{activations({many_rows(), width}, 3), input, floats({2 * width}, 4)};
        backend.activate(step, input, {}, results[0]);
        backend.activate_backward(step, input, activations({many_rows(), width}, 5), input, results[2]);
        return results;
      });
    }
  }
}

TEST_P(AgainstReference, Rotation) {
  for (const int64_t depth : {2, 18, 64, 70}) {
    for (const bool interleaved : {false, true}) {
      expect_same([&](Backend& backend) {
        const Rotation rotation{floats({9, depth}, 1), random_ids(many_rows(), 9, 2), interleaved};
        Results results{activations({many_rows(), 5 * depth}, 3), activations({many_rows(), 5 * depth}, 4)};
        backend.rotate(results[0].narrow(1, 0, 3 * depth), rotation, Direction::kForward);
        backend.rotate(results[1], rotation, Direction::kBackward);
        return results;
      });
    }
  }
}

TEST_P(AgainstReference, LayerNormAndRmsNorm) {
  for (const int64_t width : kWidths) {
    for (const auto& [write, is_rms] : {std::pair{Write::kReplace, false}, {Write::kAdd, false}, {Write::kAdd, true}}) {
      expect_same([&](Backend& backend) {
        const Tensor input = floats({many_rows(), width}, 1).mul(4).add(2);
        const NormWeights weights{floats({width}, 2), is_rms ? Tensor() : floats({width}, 7), is_rms ? 0.5F : 1e-5F};
        Results results{floats({many_rows(), width}, 3), floats({width}, 4), floats({width}, 5)};
        backend.layer_norm_backward(input, weights, activations({many_rows(), width}, 6), results[0], write, results[1],
                                    is_rms ? Tensor() : results[2]);
        results.push_back(backend.layer_norm(input, weights, GetParam().type));
        return results;
      });
    }
  }
}

TEST_P(AgainstReference, Attention) {
  const std::vector<int32_t> queries = {0, 1, 8, 24, 57, 157, 160, 224};  // Within, at and across blocks of 32.
  const std::vector<int32_t> other_keys = {0, 40, 41, 58, 66, 71, 171, 173};
  for (const int64_t depth : {5, 16, 40, 64}) {
    for (const Dropout& dropout : {Dropout{}, kSuiteDropout}) {
      for (const AttentionLayout& layout :
           {AttentionLayout{queries, queries, 3, false, dropout}, AttentionLayout{queries, queries, 3, true, dropout},
            AttentionLayout{queries, other_keys, 3, false, dropout}}) {
        expect_same([&](Backend& backend) {
          const auto make = [&](uint64_t seed) {
            const auto keys_and_values = activations({layout.key_offsets.back(), 6 * depth}, seed).chunk(2, 1);
            return QueryKeyValue{activations({queries.back(), 9 * depth}, seed + 1).chunk(3, 1)[1], keys_and_values[0],
                                 keys_and_values[1]};
          };
          const QueryKeyValue input = make(1);
          const QueryKeyValue gradients = make(3);
          backend.attention_backward(input, layout, {}, activations(input.queries.sizes(), 5), gradients);
          return Results{backend.attention(input, layout).context, gradients.queries, gradients.keys, gradients.values};
        });
      }
    }
  }
}

TEST_P(AgainstReference, AttentionByDistance) {
  const std::vector<int32_t> offsets = {0, 1, 8, 24, 57, 157, 160};
  for (const auto& [depth, farthest] : {std::pair<int64_t, int64_t>{5, 1}, {32, 20}, {40, 128}}) {
    for (const bool causal : {false, true}) {
      expect_same([&](Backend& backend) {
        const Tensor tables = floats({4, 2 * farthest + 1, depth}, 1);
        const BucketBias bias{floats({6, 3}, 2), random_ids(2 * farthest + 1, 6, 3), floats({6, 3}, 4)};
        const CacheRows visible{random_ids(int64_t{7} * 30, 60, 5).view({7, 30}), random_ids(7, 1, 6).add(30)};
        Results results{tables[2], tables[3], bias.table_gradient};
        for (const AttentionScoring& scoring :
             {AttentionScoring{.relative = {tables[0], tables[1], tables[2], tables[3]}},
              {.is_scaled = depth > 5, .bias = bias}}) {
          const AttentionLayout layout{.query_offsets = offsets,
                                       .key_offsets = offsets,
                                       .heads = 3,
                                       .causal = causal,
                                       .dropout = kSuiteDropout,
                                       .scoring = scoring};
          const Tensor all = activations({6, offsets.back(), 3 * depth}, 7);
          const QueryKeyValue input{all[0], all[1], all[2]};
          backend.attention_backward(input, layout, {}, activations(all[0].sizes(), 8), {all[3], all[4], all[5]});
          results.insert(
              results.end(),
              {backend.attention(input, layout).context, all[3], all[4], all[5],
               backend.cached_attention(all[0].slice(0, 0, 7), activations({60, 6 * depth}, 9), visible, 3, scoring)});
        }
        return results;
      });
    }
  }
}

TEST_P(AgainstReference, CachedAttention) {
  for (const int64_t depth : {5, 32, 200}) {
    expect_same([&](Backend& backend) {
      const CacheRows visible{random_ids(int64_t{40} * 21, 60, 1).view({40, 21}), random_ids(40, 21, 2).add(1)};
      return Results{backend.cached_attention(activations({40, 9 * depth}, 3).chunk(3, 1)[0],
                                              activations({60, 6 * depth}, 4), visible, 3, {})};
    });
  }
}

TEST_P(AgainstReference, CrossEntropy) {
  for (const int64_t classes : {5, 64, 1003}) {
    for (const LossOptions options : {LossOptions{0, 0}, LossOptions{0, 1}, LossOptions{0.1, 0.01}}) {
      expect_same([&](Backend& backend) {
        const Tensor logits = activations({many_rows(), classes + 5}, 1).mul(10).add(100);
        const Tensor bias_gradient = floats({classes}, 2).mul(0.01);
        const Tensor loss = logits.new_ones({}, at::kDouble);
        backend.cross_entropy(logits, floats({classes}, 3), random_ids(many_rows(), classes + 1, 4).sub(1), options,
                              bias_gradient, loss);
        if (logits.element_size() == 2 && !GetParam().device.is_cpu())
          return Results{loss, logits};  // It sums rounded gradients.
        return options.gradient_scale == 0 ? Results{loss, bias_gradient} : Results{loss, bias_gradient, logits};
      });
    }
  }
}

TEST_P(AgainstReference, TopTokens) {
  for (const int64_t classes : {7, 1003}) {
    const auto [fast, reference] = on_both(
        [&](Backend& backend) { return backend.top_tokens(floats({40, classes}, 1).mul(3), floats({classes}, 2), 7); });
    EXPECT_EQ(fast.ids, reference.ids);
    EXPECT_THAT(fast.log_probabilities, testing::Pointwise(testing::FloatNear(1e-5), reference.log_probabilities));
  }
}

TEST_P(AgainstReference, AdamAndNorm) {
  constexpr int64_t kCount = 40'003;
  expect_same([&](Backend& backend) {
    const AdamBuffers buffers{floats({kCount}, 1), floats({kCount}, 2), floats({kCount}, 3),
                              floats({kCount}, 4).square()};
    const Tensor squares = buffers.weights.new_empty({}, at::kDouble);
    backend.sum_of_squares(buffers.gradients, squares);
    backend.adam({&buffers, 1}, {2, 0.1, 0.9, 0.98, 1e-3, 0.3}, {squares, 0.5, 20});
    EXPECT_FALSE(buffers.gradients.any().item<bool>());
    return Results{squares, buffers.weights, buffers.first_moments, buffers.second_moments};
  });
}

}  // namespace nmt
