#include "backend/self_test.h"

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include "backend/op_cases.h"
#include "base/random.h"
#include "runtime/cuda.h"
#include "runtime/gpu_failure.h"
#include "runtime/profiler_range.h"

namespace nmt {
namespace {

constexpr Dropout kDropout{.rate = 0.25, .key = 0x9e3779b97f4a7c15U, .token_offset = 5};
constexpr int64_t kRows = 72;
constexpr int64_t kWidth = 136;

double inner_product(const Tensor& a, const Tensor& b) {
  return a.cpu().to(at::kDouble).mul(b.cpu()).sum().item<double>();
}

// Each method runs the cases of one group. The inputs are made on the host, and are the same in every instance.
class Exercises {
 public:
  // Only what `tested` supports is run.
  Exercises(Backend& backend, const Backend& tested, BackendUse use)
      : backend_(backend), tested_(tested), use_(std::move(use)) {}

  OpResults run(OpGroup group) {
    constexpr std::array kByGroup = {&Exercises::gemm,     &Exercises::embedding, &Exercises::pointwise,
                                     &Exercises::norm,     &Exercises::attention, &Exercises::loss,
                                     &Exercises::decoding, &Exercises::optimizer, &Exercises::relu};
    (this->*kByGroup.at(static_cast<size_t>(group)))();
    for (Tensor& each : results_) each = each.cpu();
    return results_;
  }

 private:
  using Positions = OpCases::Positions;

  Tensor draw(at::IntArrayRef shape) {
    Tensor tensor = at::empty(shape);
    for (float& value : std::span(tensor.data_ptr<float>(), tensor.numel()))
      value = static_cast<float>(4 * random_.uniform() - 2);
    return tensor;
  }
  void add(const OpCase& each) { std::ranges::move(each(backend_), std::back_inserter(results_)); }

  void gemm() {
    using enum OpCases::LinearOutput;
    const OpCases::Product forward{kRows, kWidth, 80};
    add(cases_.linear(forward, Activation::kRelu, kDropout, kNarrow));
    add(cases_.linear(forward, Activation::kIdentity, {}, kOnResidual));
    for (const Activation activation : {Activation::kIdentity, Activation::kRelu})
      add(cases_.linear(forward, activation, {}, kNarrowWithBiasCopy));
    add(cases_.gemm({kRows, 80, kWidth}, false, false, Write::kReplace));
    add(cases_.gemm({80, kRows, kWidth}, true, false, Write::kAdd));
  }

  void relu() {
    for (const Dropout& dropout : {Dropout{}, kDropout}) add(cases_.gemm_through_relu({kRows, 24, 256}, dropout));
  }

  void embedding() { add(cases_.embedding(kRows, kWidth, 20)); }

  void pointwise() {
    for (const Activation activation :
         {Activation::kIdentity, Activation::kRelu, Activation::kGelu, Activation::kSwish, Activation::kGeluTanh})
      add(cases_.pointwise(kRows, kWidth,
                           {activation, kDropout, OpCases::Residual::kInPlace, activation == Activation::kGeluTanh}));
    add(cases_.widen(30, kWidth));
    for (const bool interleaved : {false, true}) add(cases_.rotation(8, kWidth / 2, interleaved));
  }

  // On a GPU, the first width has two rows in a warp, and the second a row in two warps.
  void norm() {
    for (const int64_t width : {40, 264}) {
      for (const bool is_rms : {false, true}) {
        add(cases_.norm(kRows / 2, width, is_rms, Write::kReplace));
        add(cases_.add_and_norm(kRows / 2, width, is_rms, /*has_wide_gradient=*/is_rms));
      }
    }
  }

  static std::array<OpCases::Heads, 3> self_attention_heads(int64_t depth) {
    return {{{2, depth, Positions::kNone, 3, /*is_scaled=*/false},
             {2, depth, Positions::kRelative},
             {2, depth, Positions::kBuckets, 5}}};
  }

  void attention() {
    const std::vector<int32_t> offsets = {0, 1, 12, 152, 160};  // One sentence spans several of a kernel's tiles.
    const auto attend = [&](const OpCases::Heads& heads, bool causal) {
      if (tested_.supports_attention(heads.depth, cases_.scoring(heads)))
        add(cases_.attention({offsets, causal ? offsets : std::vector{0, 9, 16, 150, 152}, causal, kDropout}, heads));
    };
    for (const int64_t depth : use_.head_depths) {
      attend({2, depth}, /*causal=*/false);
      for (const OpCases::Heads& heads : self_attention_heads(depth)) attend(heads, /*causal=*/true);
      if (depth % 2 != 0) continue;
      for (const Positions turn : {Positions::kRotary, Positions::kRotaryInterleaved})
        attend({2, depth, turn}, /*causal=*/true);
    }
  }

  void loss() {
    for (const double consistency : {0.0, 3.0}) add(cases_.cross_entropy(kRows, 603, 37, {0.1, 8, consistency}));
  }

  void decoding() {
    for (const int64_t depth : use_.head_depths) {
      for (const OpCases::Heads& heads : self_attention_heads(depth)) {
        if (tested_.supports_cached_attention(depth, cases_.scoring(heads)))
          add(cases_.cached_attention(6, 9, 20, heads));
      }
    }
    constexpr std::array<uint64_t, 6> kKeys = {1, 2, 3, 4, 5, kDropout.key};
    for (const Draws& draws : {Draws{}, Draws{kKeys, 0.7}}) add(cases_.top_tokens(6, kWidth - 3, 3, 5, draws));
    add(cases_.advance_beams());
  }

  void optimizer() {
    for (const bool overflows : {false, true}) {
      add(cases_.adam(1000, 0, overflows));
      add(cases_.muon({{24, 40}, {24, 40}}, 0.3, overflows));
      add(cases_.compact_steps({2 * kMomentBlock + 16}, overflows));
    }
    add(cases_.resting_steps());
  }

  Backend& backend_;
  const Backend& tested_;
  BackendUse use_;
  RandomStream random_{1};
  OpCases cases_{use_.device, use_.type, [this](at::IntArrayRef shape) { return draw(shape); }};
  OpResults results_;
};

// Rounding alone stays well below these. On a GPU, float32 GEMMs may be TF32.
double tolerance(const BackendUse& use) {
  if (use.type == at::kBFloat16) return 3e-2;
  return use.type == at::kFloat && use.device.is_cpu() ? 1e-4 : 5e-3;
}

std::optional<std::string> compare(const OpResults& actual, const OpResults& expected, double tolerance) {
  for (size_t i = 0; i < expected.size(); ++i) {
    const Tensor difference = actual[i].to(at::kDouble).sub(expected[i]);
    const double error =
        std::sqrt(inner_product(difference, difference) / (inner_product(expected[i], expected[i]) + 1e-300));
    if (!std::isfinite(error) || error > tolerance)
      return fmt::format("result {} is off by {:.2g} of its size", i + 1, error);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> self_test(OpGroup group, Backend& backend, const BackendUse& use) {
  const ProfilerRange range("self_test");
  const OpResults expected =
      Exercises(*make_reference_backend(at::kCPU), backend, {at::kCPU, use.type, use.head_depths}).run(group);
  // It stays set if the GPU fails.
  gpu_failure::set_remedy(fmt::format(
      "That was in the self-test of '{0}'. Run again with NMT_TRAIN_PORTABLE={0} in the environment; if that "
      "fails too, update the NVIDIA driver or use --device cpu.",
      kOpGroupNames.at(static_cast<size_t>(group))));
  std::optional<std::string> problem;
  try {
    problem = compare(Exercises(backend, backend, use).run(group), expected, tolerance(use));
  } catch (const std::exception& error) {
    if (shortage_in(error) || (!use.device.is_cpu() && cuda::sticky_error())) throw;
    const std::string_view text = error.what();
    problem = text.substr(0, std::min(text.find('\n'), text.find(" when calling")));
  }
  gpu_failure::set_remedy("");
  return problem;
}

}  // namespace nmt
