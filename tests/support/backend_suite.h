#pragma once

#include <ATen/Context.h>
#include <c10/util/ScopeExit.h>
#include <gmock/gmock.h>

#include "backend/op_cases.h"
#include "base/random.h"
#include "support/tensors.h"

// Each operation of a backend against the reference on the CPU. One file of each program instantiates it.
namespace nmt {

using Scoring = OpCases::Positions;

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
  // The backend's results, then the reference's, of a method of OpCases.
  template <typename Make>
  static std::pair<OpResults, OpResults> on_both(const Make& make) {
    const auto run = [&](c10::Device device, Backend& backend) {
      uint64_t seed = 0;
      const OpCases cases(device, GetParam().type, [&](at::IntArrayRef shape) { return random_tensor(shape, ++seed); });
      return make(cases)(backend);
    };
    return {run(GetParam().device, *GetParam().make_backend()), run(at::kCPU, *make_reference_backend(at::kCPU))};
  }

  static void expect_close(const OpResults& fast, const OpResults& reference, double least_tolerance) {
    ASSERT_EQ(fast.size(), reference.size());
    for (size_t i = 0; i < fast.size(); ++i) {
      if (fast[i].cpu().equal(reference[i])) continue;
      // Both round a float32 result once, so in 16 bits only a few elements differ, by one unit.
      const double tolerance = std::max(least_tolerance, fast[i].element_size() == 2 ? 1e-3 : 2e-5);
      EXPECT_LT(relative_error(fast[i], reference[i]), tolerance) << "result " << i << ", " << fast[i].sizes();
    }
  }

  // Returns the backend's results.
  static OpResults expect_same(const std::function<OpCase(const OpCases&)>& make, double least_tolerance = 0) {
    const auto [fast, reference] = on_both(make);
    expect_close(fast, reference, least_tolerance);
    return fast;
  }

  static void expect_same_attention(const OpCases::Sentences& sentences, const OpCases::Heads& heads) {
    auto [fast, reference] = on_both([&](const OpCases& cases) { return cases.attention(sentences, heads); });
    // The sums are of rounded gradients, so they are held to the backend's own.
    for (int64_t i = 0; i < 3; ++i)
      EXPECT_LT(relative_error(fast[4][i], fast[1 + i].cpu().to(at::kDouble).sum(0).add(fast[5][i].cpu())), 2e-5);
    reference[4] = fast[4].cpu();
    expect_close(fast, reference, attention_tolerance());
  }

  static void expect_zero(std::span<const Tensor> gradients) {
    for (const Tensor& each : gradients) EXPECT_FALSE(each.any().item<bool>());
  }

  // A GPU's attention rounds its weights and their gradients too, for the tensor cores.
  static double attention_tolerance() {
    if (GetParam().device.is_cpu() || GetParam().type == at::kFloat) return 0;
    return GetParam().type == at::kHalf ? 2e-3 : 1.5e-2;
  }

  // Enough for several threads, or several of a GPU's blocks.
  static int64_t many_rows() { return GetParam().device.is_cpu() ? 301 : 67; }

  // Each of Muon's 15 GEMMs rounds its result, and the later ones magnify that.
  static double muon_tolerance() {
    return GetParam().type == at::kFloat ? 1e-4 : GetParam().type == at::kHalf ? 1e-2 : 6e-2;
  }
};

TEST_P(AgainstReference, Gemm) {
  // The larger ones span several blocks of rows, columns and depth.
  for (const OpCases::Product size : {OpCases::Product{70, 33, 45},
                                      {1, 8, 5},
                                      {9, 1, 4},
                                      {6, 7, 1},
                                      {1, 1, 1},
                                      {96, 64, 128},
                                      {13, 300, 2300},
                                      {1000, 531, 900}}) {
    if (size.rows == 1000 && GetParam().type == at::kHalf) continue;  // Its blocks are float32's.
    for (int transposed = 0; transposed < 4; transposed += size.rows == 1000 ? 3 : 1) {
      for (const Write write : {Write::kAdd, Write::kReplace})
        expect_same(
            [&](const OpCases& cases) { return cases.gemm(size, transposed % 2 == 1, transposed / 2 == 1, write); });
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
  using enum OpCases::LinearOutput;
  for (const Dropout& dropout : {Dropout{}, kSuiteDropout}) {
    for (const int64_t rows : {int64_t{20}, many_rows()}) {
      expect_same(
          [&](const OpCases& cases) { return cases.linear({rows, 90, 200}, Activation::kRelu, dropout, kWide); });
      expect_same([&](const OpCases& cases) {
        return cases.linear({rows, 90, 200}, Activation::kIdentity, dropout, kOnResidual);
      });
    }
  }
}

TEST_P(AgainstReference, GemmThroughRelu) {
  for (const Dropout& dropout : {Dropout{}, kSuiteDropout}) {
    for (const int64_t width : {72, 384}) {
      // The reference rounds the product before it scales it.
      expect_same([&](const OpCases& cases) { return cases.gemm_through_relu({many_rows(), 40, width}, dropout); },
                  GetParam().type == at::kFloat  ? 0
                  : GetParam().type == at::kHalf ? 1e-3
                                                 : 8e-3);
    }
  }
}

TEST_P(AgainstReference, Embedding) {
  for (const int64_t width : kWidths)
    expect_same([&](const OpCases& cases) { return cases.embedding(many_rows(), width, 20); });
}

TEST_P(AgainstReference, BiasActivationDropoutResidual) {
  for (const int64_t width : kWidths) {
    for (const Activation activation :
         {Activation::kIdentity, Activation::kRelu, Activation::kGelu, Activation::kSwish, Activation::kGeluTanh}) {
      for (const Dropout& dropout : {Dropout{}, kSuiteDropout}) {
        for (const auto residual : {OpCases::Residual::kNone, OpCases::Residual::kApart})
          expect_same([&](const OpCases& cases) {
            return cases.pointwise(many_rows(), width, {activation, dropout, residual});
          });
      }
    }
  }
}

TEST_P(AgainstReference, GatedActivation) {
  for (const int64_t width : kWidths) {
    for (const Activation activation :
         {Activation::kRelu, Activation::kGelu, Activation::kSwish, Activation::kGeluTanh}) {
      const OpCases::PointwiseKind kind{
          .activation = activation, .dropout = kSuiteDropout, .is_gated = true, .has_bias = width != 32};
      expect_same([&](const OpCases& cases) { return cases.pointwise(many_rows(), width, kind); });
    }
  }
}

TEST_P(AgainstReference, Rotation) {
  for (const int64_t depth : {2, 18, 64, 70}) {
    for (const bool interleaved : {false, true})
      expect_same([&](const OpCases& cases) { return cases.rotation(many_rows(), depth, interleaved); });
  }
}

TEST_P(AgainstReference, LayerNormAndRmsNorm) {
  for (const int64_t width : kWidths) {
    for (const auto& kind : {std::pair{false, Write::kReplace}, {false, Write::kAdd}, {true, Write::kAdd}})
      expect_same([&](const OpCases& cases) { return cases.norm(many_rows(), width, kind.first, kind.second); });
  }
}

TEST_P(AgainstReference, AddAndNorm) {
  for (const int64_t width : {3, 32, 128, 200, 530, 2056}) {
    for (const bool is_wide : {false, true})
      expect_same([&](const OpCases& cases) {
        return cases.add_and_norm(width > 1000 ? 5 : many_rows(), width, false, is_wide);
      });
  }
}

// Lengths of 1, 15, 16, 17, 64, 65 and 300, and for other keys the same in another order.
const std::vector<int32_t> kSuiteOffsets = {0, 1, 16, 32, 49, 113, 178, 478};
const std::vector<int32_t> kOtherKeyOffsets = {0, 65, 365, 382, 383, 399, 463, 478};
const std::vector<int32_t> kShorterOffsets(kSuiteOffsets.begin(), kSuiteOffsets.end() - 1);

TEST_P(AgainstReference, Attention) {
  for (const int64_t depth : {5, 32, 40, 64, 128}) {
    expect_same_attention({kSuiteOffsets, kSuiteOffsets}, {1, depth});
    expect_same_attention({kSuiteOffsets, kSuiteOffsets, true, kSuiteDropout}, {2, depth});
    expect_same_attention({kSuiteOffsets, kOtherKeyOffsets, false, kSuiteDropout}, {3, depth});
  }
}

TEST_P(AgainstReference, RotaryAttention) {
  for (const int64_t depth : {6, 8, 32, 40, 128}) {
    for (const Scoring turn : {Scoring::kRotary, Scoring::kRotaryInterleaved})
      expect_same_attention({kShorterOffsets, kShorterOffsets, turn != Scoring::kRotary, kSuiteDropout},
                            {2, depth, turn});
  }
}

TEST_P(AgainstReference, AttentionInManySentences) {
  std::vector<int32_t> offsets = {0};
  while (offsets.size() < 1100) offsets.push_back(offsets.back() + (offsets.size() % 97 == 0 ? 33 : 2));
  expect_same_attention({offsets, offsets, true, kSuiteDropout}, {1, 8});
}

TEST_P(AgainstReference, AttentionByDistance) {
  for (const auto& [depth, farthest] : {std::pair<int64_t, int64_t>{5, 1}, {32, 3}, {40, 20}, {64, 128}, {128, 20}}) {
    for (const OpCases::Heads& heads : {OpCases::Heads{2, depth, Scoring::kRelative, farthest},
                                        {2, depth, Scoring::kBuckets, farthest, depth > 32}}) {
      for (const bool causal : {false, true}) {
        const std::vector<int32_t>& offsets = causal == (depth == 64) ? kShorterOffsets : kSuiteOffsets;
        expect_same_attention({offsets, offsets, causal, kSuiteDropout}, heads);
      }
      expect_same([&](const OpCases& cases) { return cases.cached_attention(7, 30, 60, heads); },
                  attention_tolerance());
    }
  }
}

TEST_P(AgainstReference, CachedAttention) {
  for (const int64_t depth : {5, 32, 200})
    expect_same([&](const OpCases& cases) { return cases.cached_attention(40, 21, 60, {3, depth}); });
}

TEST_P(AgainstReference, CrossEntropy) {
  for (const int64_t classes : {5, 64, 1003}) {
    for (const LossOptions options : {LossOptions{0, 0}, {0, 1}, {0.1, 0.01}, {0.1, 0.01, 5}})
      expect_same([&](const OpCases& cases) {
        return cases.cross_entropy(many_rows(), classes, classes == 64 ? 64 : 5, options);
      });
  }
}

TEST_P(AgainstReference, TopTokens) {
  for (const int64_t classes : {7, 1003, 4200}) {
    const auto [fast, reference] = on_both([&](const OpCases& cases) { return cases.top_tokens(40, classes, 0, 7); });
    EXPECT_EQ(download<int32_t>(fast[0]), download<int32_t>(reference[0]));
    EXPECT_THAT(download<float>(fast[1]), testing::Pointwise(testing::FloatNear(1e-5), download<float>(reference[1])));
  }
}

TEST_P(AgainstReference, AdvanceBeams) { expect_same(&OpCases::advance_beams); }

TEST_P(AgainstReference, DrawnTokens) {
  const std::vector<uint64_t> keys = {0, 1, 0x8000'0000'0000'0001U, 3, 4, 5, 6, 7};
  const auto [fast, reference] =
      on_both([&](const OpCases& cases) { return cases.top_tokens(8, 2051, 0, 1, {keys, 0.5}); });
  // The case's first two draws are its logits and their bias.
  const std::vector<float> logits = download<float>(random_tensor({8, 2051}, 1).mul(3).add(random_tensor({2051}, 2)));
  for (size_t row = 0; row < keys.size(); ++row) {
    std::vector<double> noisy;
    double total = 0;
    for (size_t id = 0; id < 2051; ++id) {
      noisy.push_back(logits[row * 2051 + id] / 0.5 + RandomStream(derive_key(keys[row], id)).gumbel());
      total += std::exp(logits[row * 2051 + id]);
    }
    const auto id = std::ranges::max_element(noisy) - noisy.begin();
    for (const OpResults& drawn : {fast, reference}) {
      EXPECT_EQ(download<int32_t>(drawn[0])[row], id);
      EXPECT_NEAR(download<float>(drawn[1])[row], logits[row * 2051 + id] - std::log(total), 1e-5);
    }
  }
}

// Wide, tall and odd matrices, more of one shape than go together, and one of several blocks.
TEST_P(AgainstReference, Muon) {
  const std::vector<std::array<int64_t, 2>> shapes = {{8, 2104}, {2104, 8}, {8, 2104}, {8, 2104}, {7, 33}, {7, 33}};
  for (const bool overflows : {false, true}) {
    const OpResults results =
        expect_same([&](const OpCases& cases) { return cases.muon(shapes, 0.05, overflows); }, muon_tolerance());
    expect_zero(std::span(results).last(shapes.size()));
  }
}

TEST_P(AgainstReference, MuonTurnsDirectionsIntoUpdates) {
  expect_same([&](const OpCases& cases) { return cases.muon({{8, 2104}, {33, 7}}, 0, false); }, muon_tolerance());
}

TEST_P(AgainstReference, Widen) {
  for (const int64_t width : {3, 72, 530})
    expect_same([&](const OpCases& cases) { return cases.widen(many_rows(), width); });
}

TEST_P(AgainstReference, CompactSteps) {
  std::vector<int64_t> counts(52, 16);  // More than one of a GPU's launches takes.
  std::fill_n(counts.begin(), 3, 70 * kMomentBlock + 48);
  for (const bool overflows : {false, true}) {
    auto [fast, reference] = on_both([&](const OpCases& cases) { return cases.compact_steps(counts, overflows); });
    expect_zero(std::span(fast).last(counts.size()));
    for (OpResults* results : {&fast, &reference}) {  // Those of the first three buffers, and of the last.
      results->resize(3 * counts.size());
      results->erase(results->begin() + 9, results->end() - 3);
    }
    expect_close(fast, reference, 3e-4);
  }
}

TEST_P(AgainstReference, RestingSteps) {
  const auto [fast, reference] = on_both([&](const OpCases& cases) { return cases.resting_steps(); });
  expect_close(fast, reference, 1e-3);
}

TEST_P(AgainstReference, AdamAndNorm) {
  for (const int64_t count : {40'003, 40'000}) {
    // Enough parts for more than one of a GPU's launches.
    const OpResults results = expect_same([&](const OpCases& cases) { return cases.adam(count, 50, false); });
    expect_zero(std::span(results).last(1));
    EXPECT_TRUE(results[1].equal(results[0].to(GetParam().type)));
  }
}

}  // namespace nmt
