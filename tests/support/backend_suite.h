#pragma once

#include <ATen/Context.h>
#include <c10/util/ScopeExit.h>
#include <gmock/gmock.h>

#include "backend/muon.h"
#include "base/random.h"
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

  // A GPU's attention rounds its weights and their gradients too, for the tensor cores.
  static double attention_tolerance() {
    if (GetParam().device.is_cpu() || GetParam().type == at::kFloat) return 0;
    return GetParam().type == at::kHalf ? 2e-3 : 1.5e-2;
  }

  void expect_same(const std::function<Results(Backend&)>& compute, double least_tolerance = 0) {
    const auto [fast, reference] = on_both(compute);
    ASSERT_EQ(fast.size(), reference.size());
    for (size_t i = 0; i < fast.size(); ++i) {
      // Both round a float32 result once, so in 16 bits only a few elements differ, by one unit.
      const double tolerance = std::max(least_tolerance, fast[i].element_size() == 2 ? 1e-3 : 2e-5);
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

  // The output, the three gradients and their sums. Queries, keys and values are column ranges.
  Results attend(Backend& backend, AttentionLayout layout, int64_t depth,
                 const std::optional<Rotation>& rotation = {}) const {
    const int64_t width = layout.heads * depth;
    layout.device_query_offsets = upload(layout.query_offsets, device_);
    layout.device_key_offsets = upload(layout.key_offsets, device_);
    const Tensor sums = floats({3, width}, 6);
    layout.bias_gradients = {sums[0], sums[1], sums[2]};
    const auto make = [&](uint64_t seed) {
      const auto keys_and_values = activations({layout.key_offsets.back(), 2 * width}, seed).chunk(2, 1);
      return QueryKeyValue{activations({layout.query_offsets.back(), 3 * width}, seed + 1).chunk(3, 1)[1],
                           keys_and_values[0], keys_and_values[1]};
    };
    const QueryKeyValue input = make(1);
    const QueryKeyValue gradients = make(3);
    const Tensor context_gradient = activations(input.queries.sizes(), 5);
    const Attended attended =
        rotation ? backend.rotary_attention(input, layout, *rotation) : backend.attention(input, layout);
    if (rotation) {
      backend.rotary_attention_backward(input, layout, *rotation, attended.saved, context_gradient, gradients);
    } else {
      backend.attention_backward(input, layout, attended.saved, context_gradient, gradients);
    }
    // The sums are of rounded gradients, so they are held to the backend's own.
    for (const auto& [i, gradient] : {std::pair{0, gradients.queries}, {1, gradients.keys}, {2, gradients.values}})
      EXPECT_LT(relative_error(sums[i], gradient.cpu().to(at::kDouble).sum(0).add(random_tensor({3, width}, 6)[i])),
                2e-5);
    return {attended.context, gradients.queries, gradients.keys, gradients.values};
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

// The CPU rounds its sum after every 16 terms. A GPU may do so after 8, split the sum, or keep float32 after all.
TEST_P(AgainstReference, Float16AccumulationRoundsTheRunningSum) {
  const at::ScalarType type = GetParam().type;
  // Whole numbers, so that every sum of 16 products is exact, and only the running sum's rounding shows.
  const auto whole = [&](at::IntArrayRef shape, uint64_t seed) {
    return random_tensor(shape, seed).mul(5).round().abs();
  };
  const Tensor input = whole({20, 600}, 1);
  const Tensor weight = whole({70, 600}, 2);
  const Tensor exact = input.mm(weight.t());
  Tensor rounded = exact.mul(0);
  for (int64_t first = 0; first < 600; first += 16)
    rounded = rounded.add(input.slice(1, first, first + 16).mm(weight.slice(1, first, first + 16).t()))
                  .to(at::kHalf)
                  .to(at::kFloat);
  ASSERT_FALSE(rounded.to(at::kHalf).equal(exact.to(at::kHalf)));

  const auto restore = c10::make_scope_exit([] { at::globalContext().setAllowFP16AccumulationCuBLAS(false); });
  at::globalContext().setAllowFP16AccumulationCuBLAS(true);
  const auto backend = GetParam().make_backend();
  const auto stored = [&](const Tensor& values) { return values.to(type).to(GetParam().device); };
  const Tensor expected = stored(type == at::kHalf ? rounded : exact);
  const auto is_expected = [&](const Tensor& found) {
    return GetParam().device.is_cpu() ? found.equal(expected) : relative_error(found, exact) < 1e-2;
  };
  EXPECT_TRUE(is_expected(backend->matmul(stored(input), stored(weight).t())));
  const Tensor output = expected.mul(0);
  const Tensor zeros = output[0].to(at::kFloat).clone();
  backend->linear(stored(input), stored(weight), {.bias = zeros, .bias_copy = zeros.to(type)}, {}, output);
  EXPECT_TRUE(is_expected(output));
  const Tensor weight_gradient = exact.mul(0).to(GetParam().device);
  backend->gemm(stored(input), stored(weight).t(), weight_gradient, Write::kAdd);
  EXPECT_TRUE(weight_gradient.cpu().equal(exact)) << "a float32 result is summed in float32";
}

// The two halves of each sum nearly cancel, so rounding either to 16 bits would leave little of the result.
TEST_P(AgainstReference, PartialSumsStayInFloat32) {
  const at::ScalarType type = GetParam().type;
  const Tensor input = at::empty({24, 2048}).fill_(31);
  input.slice(1, 1024).neg_();
  input.select(1, 0).fill_(32);
  const auto stored = [&](const Tensor& values) { return values.to(type).to(GetParam().device); };
  const Tensor weight = stored(at::empty({40, 2048}).fill_(1));
  const Tensor ones = stored(at::empty({24, 40}).fill_(1));
  const auto backend = GetParam().make_backend();
  EXPECT_TRUE(backend->matmul(stored(input), weight.t()).equal(ones));
  const Tensor output = ones.mul(0);
  backend->linear(stored(input), weight, {.bias = ones[0].to(at::kFloat), .bias_copy = ones[0]}, {}, output);
  EXPECT_TRUE(output.equal(ones.mul(2)));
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

TEST_P(AgainstReference, GemmThroughRelu) {
  for (const Dropout& dropout : {Dropout{}, kSuiteDropout}) {
    for (const int64_t width : {72, 384}) {
      const auto compute = [&](Backend& backend) {
        const Tensor input = activations({many_rows(), 40}, 1).round();
        const Tensor bias = activations({width}, 2).round().add(0.5);  // No sum is near zero.
        const Pointwise step{
            bias.to(at::kFloat), Activation::kRelu, dropout, false, bias, backend.new_relu_mask(input, width)};
        const Results results{activations({many_rows(), width}, 3), activations({many_rows(), width}, 4),
                              floats({width}, 5)};
        backend.linear(input, activations({width, 40}, 6).round(), step, {}, results[0]);
        backend.gemm_through_relu(activations({many_rows(), 40}, 7), activations({40, width}, 8), step, results[0],
                                  results[1], results[2]);
        return results;
      };
      // The reference rounds the product before it scales it.
      expect_same(compute, GetParam().type == at::kFloat ? 0 : GetParam().type == at::kHalf ? 1e-3 : 8e-3);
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

TEST_P(AgainstReference, AddAndNorm) {
  for (const int64_t width : {3, 32, 128, 200, 530, 2056}) {
    for (const bool is_wide : {false, true}) {
      expect_same([&](Backend& backend) {
        const int64_t rows = width > 1000 ? 5 : many_rows();
        const NormWeights weights{floats({width}, 1), floats({width}, 2)};
        const Tensor sum = floats({rows, width}, 3);
        const Tensor normed =
            backend.add_and_norm({.bias = floats({width}, 4), .dropout = kSuiteDropout}, activations({rows, width}, 5),
                                 floats({rows, width}, 6), sum, weights);
        Results results{sum, normed, floats({rows, width}, 7), floats({3, width}, 8), activations({rows, width}, 9)};
        backend.add_and_norm_backward(floats({rows, width}, 10), weights,
                                      is_wide ? results[2] : activations({rows, width}, 11), results[2],
                                      is_wide ? Write::kReplace : Write::kAdd, results[3][0], results[3][1],
                                      {kSuiteDropout, results[4], results[3][2]});
        return results;
      });
    }
  }
}

// Lengths of 1, 15, 16, 17, 64, 65 and 300, and for other keys the same in another order.
const std::vector<int32_t> kSuiteOffsets = {0, 1, 16, 32, 49, 113, 178, 478};
const std::vector<int32_t> kOtherKeyOffsets = {0, 65, 365, 382, 383, 399, 463, 478};

TEST_P(AgainstReference, Attention) {
  for (const int64_t depth : {5, 32, 40, 64, 128}) {
    for (const AttentionLayout& layout : {AttentionLayout{kSuiteOffsets, kSuiteOffsets, 1, false, {}},
                                          {kSuiteOffsets, kSuiteOffsets, 2, true, kSuiteDropout},
                                          {kSuiteOffsets, kOtherKeyOffsets, 3, false, kSuiteDropout}}) {
      expect_same([&](Backend& backend) { return attend(backend, layout, depth); }, attention_tolerance());
    }
  }
}

TEST_P(AgainstReference, RotaryAttention) {
  const auto offsets = std::span(kSuiteOffsets).first(7);
  for (const int64_t depth : {6, 8, 32, 40, 128}) {
    for (const bool interleaved : {false, true}) {
      const auto compute = [&](Backend& backend) {
        const Rotation rotation{floats({9, depth}, 7).mul(0.7), random_ids(offsets.back(), 9, 8), interleaved};
        return attend(backend, {offsets, offsets, 2, interleaved, kSuiteDropout}, depth, rotation);
      };
      expect_same(compute, attention_tolerance());
    }
  }
}

TEST_P(AgainstReference, AttentionInManySentences) {
  std::vector<int32_t> offsets = {0};
  while (offsets.size() < 1100) offsets.push_back(offsets.back() + (offsets.size() % 97 == 0 ? 33 : 2));
  expect_same([&](Backend& backend) { return attend(backend, {offsets, offsets, 1, true, kSuiteDropout}, 8); },
              attention_tolerance());
}

TEST_P(AgainstReference, AttentionByDistance) {
  for (const auto& [depth, farthest] : {std::pair<int64_t, int64_t>{5, 1}, {32, 3}, {40, 20}, {64, 128}, {128, 20}}) {
    for (const bool causal : {false, true}) {
      const auto offsets = std::span(kSuiteOffsets).first(causal == (depth == 64) ? 7 : 8);
      const auto compute = [&](Backend& backend) {
        const Tensor tables = floats({4, 2 * farthest + 1, depth}, 1);
        const BucketBias bias{floats({6, 2}, 2), random_ids(2 * farthest + 1, 6, 3), floats({6, 2}, 4)};
        const CacheRows visible{random_ids(int64_t{7} * 30, 60, 5).view({7, 30}), random_ids(7, 1, 6).add(30)};
        Results results{tables[2], tables[3], bias.table_gradient};
        for (const AttentionScoring& scoring :
             {AttentionScoring{.relative = {tables[0], tables[1], tables[2], tables[3]}},
              {.is_scaled = depth > 32, .bias = bias}}) {
          const AttentionLayout layout{.query_offsets = offsets,
                                       .key_offsets = offsets,
                                       .heads = 2,
                                       .causal = causal,
                                       .dropout = kSuiteDropout,
                                       .scoring = scoring};
          std::ranges::copy(attend(backend, layout, depth), std::back_inserter(results));
          results.push_back(backend.cached_attention(activations({7, 2 * depth}, 8), activations({60, 4 * depth}, 9),
                                                     visible, 2, scoring));
        }
        return results;
      };
      expect_same(compute, attention_tolerance());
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
        const Tensor logits = activations({many_rows(), classes + (classes == 64 ? 64 : 5)}, 1).mul(10).add(100);
        const Tensor bias_gradient = floats({classes}, 2).mul(0.01);
        const Tensor loss = logits.new_ones({}, at::kDouble);
        backend.cross_entropy(logits, floats({classes}, 3), random_ids(many_rows(), classes + 1, 4).sub(1), options,
                              bias_gradient, loss);
        return options.gradient_scale == 0 ? Results{loss, bias_gradient} : Results{loss, bias_gradient, logits};
      });
    }
  }
}

TEST_P(AgainstReference, PairedCrossEntropy) {
  for (const int64_t classes : {5, 64, 1003}) {
    expect_same([&](Backend& backend) {
      const auto logits = [&](int seed) {
        return activations({many_rows(), classes + (classes == 64 ? 64 : 5)}, seed).mul(2).add(3);
      };
      const Results results{logits(1), logits(5), floats({classes}, 2).mul(0.01),
                            floats({1}, 1).new_ones({}, at::kDouble)};
      backend.paired_cross_entropy(results[0], results[1], floats({classes}, 3),
                                   random_ids(many_rows(), classes + 1, 4).sub(1), {0.1, 0.01, 5}, results[2],
                                   results[3]);
      return results;
    });
  }
}

TEST_P(AgainstReference, TopTokens) {
  for (const int64_t classes : {7, 1003, 4200}) {
    const auto [fast, reference] = on_both([&](Backend& backend) {
      const RankedTokens top{random_ids(int64_t{40} * 7, 1, 0).view({40, 7}), floats({40, 7}, 0)};
      backend.top_tokens(floats({40, classes}, 1).mul(3), floats({classes}, 2), top);
      return std::pair{download<int32_t>(top.ids), download<float>(top.log_probabilities)};
    });
    EXPECT_EQ(fast.first, reference.first);
    EXPECT_THAT(fast.second, testing::Pointwise(testing::FloatNear(1e-5), reference.second));
  }
}

TEST_P(AgainstReference, DrawnTokens) {
  const std::vector<uint64_t> keys = {0, 1, 0x8000'0000'0000'0001U, 3, 4, 5, 6, 7};
  const std::vector<float> logits = download<float>(floats({8, 2051}, 1));
  on_both([&](Backend& backend) {
    const RankedTokens drawn{random_ids(8, 1, 0).view({8, 1}), floats({8, 1}, 0)};
    backend.draw_tokens(floats({8, 2051}, 1), floats({2051}, 2).mul(0), {keys, 0.5}, drawn);
    for (size_t row = 0; row < keys.size(); ++row) {
      std::vector<double> noisy;
      double total = 0;
      for (size_t id = 0; id < 2051; ++id) {
        noisy.push_back(logits[row * 2051 + id] / 0.5 + RandomStream(derive_key(keys[row], id)).gumbel());
        total += std::exp(logits[row * 2051 + id]);
      }
      const auto id = std::ranges::max_element(noisy) - noisy.begin();
      EXPECT_EQ(download<int32_t>(drawn.ids)[row], id);
      EXPECT_NEAR(download<float>(drawn.log_probabilities)[row], logits[row * 2051 + id] - std::log(total), 1e-5);
    }
    return 0;
  });
}

// Wide, tall and odd matrices, more of one shape than go together, and one of several blocks.
TEST_P(AgainstReference, Muon) {
  // Each of the 15 GEMMs rounds its result, and the later ones magnify that.
  const double tolerance = GetParam().type == at::kFloat ? 1e-4 : GetParam().type == at::kHalf ? 1e-2 : 6e-2;
  for (const double sum : {400.0, HUGE_VAL}) {
    expect_same(
        [&](Backend& backend) {
          std::vector<MuonMatrix> matrices;
          for (const auto& [rows, columns] : {std::pair{8, 2104}, {2104, 8}, {8, 2104}, {8, 2104}, {7, 33}, {7, 33}}) {
            const Tensor all = floats({3, rows, columns}, matrices.size());
            matrices.push_back({all[0].mul(0.05), all[1], all[2]});
          }
          const Tensor squares = matrices[0].weights.new_full({}, sum, at::kDouble);
          const Tensor workspace = floats({1, muon::workspace_floats(8, 2104, GetParam().type)}, 9);
          backend.muon(matrices, {0.3, 0.9, 0.1, GetParam().type, workspace}, {squares, 0.5, 5});
          Results results;
          for (const MuonMatrix& matrix : matrices) {
            EXPECT_FALSE(matrix.gradients.any().item<bool>());
            results.insert(results.end(), {matrix.weights, matrix.momentum});
          }
          return results;
        },
        tolerance);
  }
}

TEST_P(AgainstReference, MuonTurnsDirectionsIntoUpdates) {
  const double tolerance = GetParam().type == at::kFloat ? 1e-4 : GetParam().type == at::kHalf ? 1e-2 : 6e-2;
  expect_same(
      [&](Backend& backend) {
        const std::vector<MuonMatrix> matrices = {{.gradients = floats({8, 2104}, 1)},
                                                  {.gradients = floats({33, 7}, 2)}};
        const Tensor workspace = floats({1, muon::workspace_floats(8, 2104, GetParam().type)}, 9);
        backend.muon(matrices, {0.3, 0.9, 0.1, GetParam().type, workspace},
                     {workspace.new_full({}, 400, at::kDouble), 0.5, 5});
        return Results{matrices[0].gradients, matrices[1].gradients};
      },
      tolerance);
}

TEST_P(AgainstReference, Widen) {
  for (const int64_t width : {3, 72, 530}) {
    expect_same([&](Backend& backend) {
      const Tensor values = floats({40, width}, 1);
      const StoredTensor codes(values.mul(20).to(at::kChar), floats({40, (width + 63) / 64}, 2));
      Results results;
      for (const StoredTensor& stored : {StoredTensor(values), StoredTensor(values.to(at::kBFloat16)), codes}) {
        const StoredMatrix matrix{stored, floats({5, width}, 3), 34};
        backend.widen(matrix, {random_ids(many_rows(), 40, 4)}, 3,
                      results.emplace_back(floats({many_rows(), width}, 5)));
        backend.widen(matrix, {.first = 7}, 1, results.emplace_back(activations({33, width}, 6)));
      }
      return results;
    });
  }
}

// Both draw the same noise, so only a number that lies on a border is rounded otherwise.
TEST_P(AgainstReference, CompactSteps) {
  constexpr int64_t kCount = 70 * kMomentBlock + 48;
  for (const double sum : {400.0, HUGE_VAL}) {
    expect_same(
        [&](Backend& backend) {
          const auto stored = [&](NumberFormat format, int64_t count, const Tensor& values) {
            const int64_t scales = count_scales(format, count, count);
            StoredTensor tensor(values.new_empty({count}, type_of_codes(format)),
                                scales > 0 ? values.new_empty({scales}) : Tensor());
            upload_chunk(tensor, 0, download<float>(values));
            return tensor;
          };
          using enum NumberFormat;
          std::vector<CompactBuffers> all;
          for (uint64_t i = 0; i < 52; ++i) {  // More than one of a GPU's launches takes.
            const int64_t count = i < 3 ? kCount : 16;
            const Tensor spread = random_tensor({count}, i).mul(3).exp().to(floats({1}, 0).device());
            all.push_back({stored(i == 1 ? kFloat32 : kBfloat16, count, floats({count}, 100 + i)).values,
                           floats({count}, 200 + i).mul(spread),
                           stored(i == 2 ? kFloat32 : kSignedMoment, count, floats({count}, 300 + i).mul(spread)),
                           stored(i == 2 ? kFloat32 : kUnsignedMoment, count, spread.square()), kSuiteDropout.key + i});
          }
          const ClipOrSkip clip{all[0].gradients.new_full({}, sum, at::kDouble), 0.5, 5};
          backend.compact_step(StepPart::kMomentum, all, {.beta_1 = 0.3}, clip);
          backend.compact_step(StepPart::kAdam, all, {2, 0.1, 0.9, 0.98, 1e-3, 0.3}, clip);
          all[0].gradients.copy_(floats({kCount}, 7));
          backend.compact_step(StepPart::kApply, all, {.learning_rate = 0.1, .weight_decay = 0.2}, clip);
          Results results;
          for (const CompactBuffers& each : {all[0], all[1], all[2], all.back()}) {
            EXPECT_FALSE(each.gradients.any().item<bool>());
            results.push_back(each.weights);
            for (const StoredTensor& moment : {each.first_moments, each.second_moments}) {
              const Tensor values = at::empty({moment.values.numel()});
              download_chunk(moment, 0, {values.data_ptr<float>(), static_cast<size_t>(values.numel())});
              results.push_back(values.sign().mul(values.abs().pow(0.1)));  // So that the small ones count too.
            }
          }
          return results;
        },
        3e-4);
  }
}

TEST_P(AgainstReference, AdamAndNorm) {
  for (const int64_t count : {40'003, 40'000}) {
    expect_same([&](Backend& backend) {
      const auto values = [&](uint64_t seed) { return floats({count}, seed); };
      const AdamBuffers whole{values(1), values(2), values(3), values(4).square(), activations({count}, 5), values(6)};
      // Enough parts for more than one of a GPU's launches, and one whose weights only have followers.
      std::vector<AdamBuffers> parts;
      for (int64_t first = 0; first < count; first += first < 800 ? 16 : count) {
        const auto part = [&](const Tensor& all) { return all.slice(0, first, first < 800 ? first + 16 : count); };
        parts.push_back({part(whole.weights), part(whole.gradients), part(whole.first_moments),
                         part(whole.second_moments), part(whole.copy), part(whole.average)});
      }
      const AdamBuffers followed{.weights = values(7), .copy = activations({count}, 8), .average = values(9)};
      parts.push_back(followed);
      const Tensor squares = whole.weights.new_empty({}, at::kDouble);
      backend.sum_of_squares(whole.gradients, squares);
      backend.adam(parts, {2, 0.1, 0.9, 0.98, 1e-3, 0.3, 0.4}, {squares, 0.5, 20});
      EXPECT_FALSE(whole.gradients.any().item<bool>());
      EXPECT_TRUE(whole.copy.equal(whole.weights.to(GetParam().type)));
      return Results{squares,       whole.weights,    whole.first_moments, whole.second_moments,
                     whole.average, followed.weights, followed.copy,       followed.average};
    });
  }
}

}  // namespace nmt
