#include "backend/self_test.h"

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include "backend/muon.h"
#include "base/random.h"
#include "runtime/cuda.h"
#include "runtime/gpu_failure.h"
#include "runtime/profiler_range.h"

namespace nmt {
namespace {

using Results = std::vector<Tensor>;

constexpr Dropout kDropout{.rate = 0.25, .key = 0x9e3779b97f4a7c15U, .token_offset = 5};
constexpr int64_t kRows = 72;
constexpr int64_t kWidth = 136;
constexpr int64_t kHeads = 2;
constexpr std::array<int32_t, 5> kQueryOffsets = {0, 1, 12, 152,
                                                  160};  // One sentence spans several of a kernel's tiles.
constexpr std::array<int32_t, 5> kKeyOffsets = {0, 9, 16, 150, 152};

double inner_product(const Tensor& a, const Tensor& b) {
  return a.cpu().to(at::kDouble).mul(b.cpu()).sum().item<double>();
}

// Each method gives the results of one group. The inputs are made on the host, and are the same in every instance.
class Exercises {
 public:
  // Only what `tested` supports is run.
  Exercises(Backend& backend, const Backend& tested, BackendUse use)
      : backend_(backend), tested_(tested), use_(std::move(use)) {}

  Results run(OpGroup group) {
    constexpr std::array kByGroup = {&Exercises::gemm,     &Exercises::embedding, &Exercises::pointwise,
                                     &Exercises::norm,     &Exercises::attention, &Exercises::loss,
                                     &Exercises::decoding, &Exercises::optimizer, &Exercises::relu};
    (this->*kByGroup.at(static_cast<size_t>(group)))();
    for (Tensor& each : results_) each = each.cpu();
    return results_;
  }

 private:
  Tensor on_host(at::IntArrayRef shape) {
    const Tensor tensor = at::empty(shape);
    for (float& value : std::span(tensor.data_ptr<float>(), tensor.numel()))
      value = static_cast<float>(4 * random_.uniform() - 2);
    return tensor;
  }
  Tensor wide(at::IntArrayRef shape) { return on_host(shape).to(use_.device); }
  Tensor narrow(at::IntArrayRef shape) { return on_host(shape).to(use_.type).to(use_.device); }
  Tensor ids(int64_t count, int64_t bound) {
    return on_host({count}).abs_().mul_(1000).to(at::kInt).remainder_(bound).to(use_.device);
  }
  Tensor result(const Tensor& tensor) { return results_.emplace_back(tensor); }

  void gemm() {
    const Tensor input = narrow({kRows, kWidth});
    const Tensor weight = narrow({80, kWidth});
    const Tensor output = result(narrow({kRows, 80}));
    backend_.linear(input, weight, {wide({80}), Activation::kRelu, kDropout}, {}, output);
    const Tensor residual = wide({kRows, 80});
    backend_.linear(input, weight, {.bias = residual[0]}, residual, result(residual.clone()));
    for (const Activation activation : {Activation::kIdentity, Activation::kRelu}) {
      const Tensor bias = narrow({80}).mul_(8);
      backend_.linear(input, weight, {.bias = bias.to(at::kFloat), .activation = activation, .bias_copy = bias}, {},
                      result(output.clone()));
    }
    result(backend_.matmul(output, weight));
    backend_.gemm(output.t(), input, result(wide({80, kWidth}).mul_(100)), Write::kAdd);
  }

  // Without dropout the GEMM writes the mask, and with it the activation does.
  void relu() {
    constexpr int64_t kHidden = 256;
    for (const Dropout& dropout : {Dropout{}, kDropout}) {
      // Whole numbers and a half, so that no rounding takes a unit to the other side of zero.
      const Tensor input = narrow({kRows, 24}).round_();
      const Tensor bias = narrow({kHidden}).round_().add_(0.5);
      const Pointwise step{
          bias.to(at::kFloat), Activation::kRelu, dropout, false, bias, backend_.new_relu_mask(input, kHidden)};
      const Tensor hidden = result(narrow({kRows, kHidden}));
      backend_.linear(input, narrow({kHidden, 24}).round_(), step, {}, hidden);
      const Tensor gradient = narrow({kRows, 24});
      const Tensor weight = narrow({24, kHidden});
      backend_.gemm_through_relu(gradient, weight, step, hidden, result(hidden.clone()), result(step.bias.clone()));
    }
  }

  void embedding() {
    const Tensor table = result(wide({20, kWidth}));
    const Tensor tokens = ids(kRows, 20);
    backend_.embed_backward(result(backend_.embed(table, tokens, 3, table, tokens.flip(0))), tokens, 3, table);
  }

  void pointwise() {
    for (const Activation activation :
         {Activation::kIdentity, Activation::kRelu, Activation::kGelu, Activation::kSwish, Activation::kGeluTanh}) {
      const bool gated = activation == Activation::kGeluTanh;
      const int64_t input_width = gated ? 2 * kWidth : kWidth;
      const Pointwise step{wide({input_width}), activation, kDropout, gated};
      const Tensor input = narrow({kRows, input_width});
      const Tensor stream = result(wide({kRows, kWidth}));
      backend_.activate(step, input, stream, stream);
      backend_.activate_backward(step, input, stream, result(input.clone()), result(step.bias.clone()));
    }
    const Tensor codes = on_host({20, kWidth}).mul_(60).to(at::kChar).to(use_.device);
    backend_.widen({{codes, wide({20, 3})}, wide({2, kWidth}), 17}, {ids(30, 20)}, 3, result(wide({30, kWidth})));
    backend_.widen({on_host({20, kWidth}).to(at::kBFloat16).to(use_.device)}, {.first = 4}, 1,
                   result(narrow({9, kWidth})));
    for (const bool interleaved : {false, true}) {
      backend_.rotate(result(narrow({8, kWidth})), {wide({5, kWidth / kHeads}), ids(8, 5), interleaved},
                      interleaved ? Direction::kBackward : Direction::kForward);
    }
  }

  // On a GPU, the first has two rows in a warp, and the second a row in two warps.
  void norm() {
    for (const int64_t width : {40, 264}) norm_of_width(width);
  }

  void norm_of_width(int64_t width) {
    for (const NormWeights& weights : {NormWeights{wide({width}), wide({width})}, {wide({width}), {}, 0.5}}) {
      const Tensor input = wide({kRows / 2, width}).add_(1);
      const Tensor branch = narrow(input.sizes());
      const Tensor sums = result(wide({3, width}));
      result(backend_.layer_norm(input, weights, use_.type));
      result(
          backend_.add_and_norm({.bias = sums[0], .dropout = kDropout}, branch, input, result(input.clone()), weights));
      backend_.layer_norm_backward(input, weights, input, result(input.clone()), Write::kReplace, sums[0], sums[1]);
      backend_.add_and_norm_backward(input, weights, branch, result(input.clone()), Write::kAdd, sums[0], sums[1],
                                     {kDropout, result(branch.clone()), sums[2]});
    }
  }

  // Those of self-attention. The tables' gradients are results.
  std::vector<AttentionScoring> scorings(int64_t depth) {
    const Tensor relative = wide({2, 7, depth});
    const Tensor relative_gradients = result(wide({2, 7, depth}));
    return {{.is_scaled = false},
            {.relative = {relative[0], relative[1], relative_gradients[0], relative_gradients[1]}},
            {.bias = {wide({4, kHeads}), ids(11, 4), result(wide({4, kHeads}))}}};
  }

  AttentionLayout attention_layout(bool causal) const {
    const std::span<const int32_t> key_offsets = causal ? kQueryOffsets : kKeyOffsets;
    return {kQueryOffsets,
            key_offsets,
            kHeads,
            causal,
            kDropout,
            upload(kQueryOffsets, use_.device),
            upload(key_offsets, use_.device)};
  }

  QueryKeyValue attention_input(const AttentionLayout& layout, int64_t depth) {
    const auto halves = narrow({layout.key_offsets.back(), 2 * kHeads * depth}).chunk(2, 1);
    return {narrow({kQueryOffsets.back(), kHeads * depth}), halves[0], halves[1]};
  }

  void attend(int64_t depth, bool causal, const AttentionScoring& scoring) {
    if (!tested_.supports_attention(depth, scoring)) return;
    AttentionLayout layout = attention_layout(causal);
    layout.scoring = scoring;
    const Tensor bias_gradients = result(wide({3, kHeads * depth}));
    layout.bias_gradients = {bias_gradients[0], bias_gradients[1], bias_gradients[2]};
    const QueryKeyValue input = attention_input(layout, depth);
    if (!scoring.is_scaled) input.queries.mul_(0.25);  // Else nearly all weight would be on one key.
    const QueryKeyValue gradients = attention_input(layout, depth);
    const Attended plain = backend_.attention(input, layout);
    backend_.attention_backward(input, layout, plain.saved, narrow(input.queries.sizes()), gradients);
    for (const Tensor& each : {plain.context, gradients.queries, gradients.keys, gradients.values})
      result(each.clone());
  }

  void attend_with_rotation(int64_t depth, bool interleaved) {
    if (!tested_.supports_attention(depth, {}) || depth % 2 != 0) return;
    AttentionLayout layout = attention_layout(/*causal=*/true);
    const Tensor bias_gradients = result(wide({3, kHeads * depth}));
    layout.bias_gradients = {bias_gradients[0], bias_gradients[1], bias_gradients[2]};
    const Rotation rotation{wide({5, depth}).mul_(0.5), ids(kQueryOffsets.back(), 5), interleaved};
    const QueryKeyValue input = attention_input(layout, depth);
    const QueryKeyValue gradients = attention_input(layout, depth);
    const Attended turned = backend_.rotary_attention(input, layout, rotation);
    backend_.rotary_attention_backward(input, layout, rotation, turned.saved, narrow(input.queries.sizes()), gradients);
    for (const Tensor& each : {turned.context, gradients.queries, gradients.keys}) result(each.clone());
  }

  void attention() {
    for (const int64_t depth : use_.head_depths) {
      attend(depth, /*causal=*/false, {});
      for (const AttentionScoring& scoring : scorings(depth)) attend(depth, /*causal=*/true, scoring);
      for (const bool interleaved : {false, true}) attend_with_rotation(depth, interleaved);
    }
  }

  void loss() {
    constexpr int64_t kClasses = 603;
    const Tensor logits = result(narrow({kRows, 640}).mul_(3));
    const Tensor bias = wide({kClasses});
    const Tensor labels = ids(kRows, kClasses);
    labels[kRows - 1].fill_(-1);
    backend_.cross_entropy(logits, bias, labels, {0.1, 8}, result(bias.clone()),
                           result(bias.new_ones({}, at::kDouble)));
    const Tensor first = result(narrow({kRows, 640}));
    const Tensor second = result(narrow({kRows, 640}));
    const Tensor bias_gradient = result(bias.clone());
    backend_.paired_cross_entropy(first, second, bias, labels, {0.1, 8, 3}, bias_gradient,
                                  result(bias.new_ones({}, at::kDouble)));
  }

  void decoding() {
    for (const int64_t depth : use_.head_depths) {
      const Tensor rows = ids(int64_t{6} * 9, 20).view({6, 9});
      const Tensor cache = narrow({20, 2 * kHeads * depth});
      const Tensor queries = narrow({6, 3 * kHeads * depth}).narrow(1, 0, kHeads * depth);
      for (const AttentionScoring& scoring : scorings(depth)) {
        const Tensor counts = scoring.depends_on_distance() ? ids(6, 1).add_(9) : ids(6, 9).add_(1);
        if (tested_.supports_cached_attention(depth, scoring))
          result(backend_.cached_attention(queries, cache, {rows, counts}, kHeads, scoring));
      }
    }
    const Tensor bias = wide({kWidth - 3});
    const RankedTokens top{result(ids(30, 1).view({6, 5})), result(wide({6, 5}))};
    backend_.top_tokens(wide({6, kWidth}), bias, top);
    constexpr std::array<uint64_t, 6> kKeys = {1, 2, 3, 4, 5, kDropout.key};
    backend_.draw_tokens(wide({6, kWidth}), bias, {kKeys, 0.7}, {result(top.ids.clone()), result(wide({6, 5}))});
    const Hypotheses last{.scores = wide({6}), .prefixes = {ids(18, 50).view({6, 3})}};
    const Hypotheses next{
        result(ids(8, 1)), result(ids(8, 1)), result(wide({8})), {result(ids(32, 1).view({8, 4})), result(ids(8, 1))}};
    backend_.advance_beams(last, top, {2, 40, 7}, next);
  }

  void optimizer() {
    for (const double first_gradient : {1.0, HUGE_VAL}) {
      const Tensor all = wide({5, 1000}).abs_();
      const AdamBuffers buffers{
          result(all[0]), result(all[1]), result(all[2]), result(all[3]), result(all[0].to(use_.type).clone()),
          result(all[4])};
      buffers.gradients[0].fill_(first_gradient);
      const ClipOrSkip clip{all.new_empty({}, at::kDouble), 0.5, 10};
      backend_.sum_of_squares(buffers.gradients, clip.sum_of_squares);
      backend_.adam({&buffers, 1}, {3, 0.5, 0.6, 0.7, 0.01, 0.2, 0.3}, clip);
      step_muon(clip);
      result(clip.sum_of_squares.reciprocal());
      compact_step(clip);
    }
  }

  // As training runs it: in the model's precision, on a batch of matrices.
  void step_muon(const ClipOrSkip& clip) {
    std::vector<MuonMatrix> matrices;
    for (const Tensor& all : wide({2, 3, 24, 40}).unbind())
      matrices.push_back({result(all[0]), result(all[1]), result(all[2])});
    const Tensor workspace = wide({1, 2 * muon::workspace_floats(24, 40, use_.type)});
    backend_.muon(matrices, {1, 0.9, 0.1, use_.type, workspace}, clip);
  }

  void compact_step(const ClipOrSkip& clip) {
    constexpr int64_t kCount = 2 * kMomentBlock + 16;
    const auto moments = [&](at::ScalarType type) {
      return StoredTensor(ids(kCount, 40).add_(88).to(type), wide({3}).fill_(2));
    };
    const CompactBuffers buffers{result(on_host({kCount}).to(at::kBFloat16).to(use_.device)), result(wide({kCount})),
                                 moments(at::kChar), moments(at::kByte), kDropout.key};
    backend_.compact_step(StepPart::kAdam, {&buffers, 1}, {3, 0.01, 0.6, 0.7, 0.01, 0.2}, clip);
    for (const StoredTensor& each : {buffers.first_moments, buffers.second_moments}) {
      result(each.values);
      result(each.scales);
    }
  }

  Backend& backend_;
  const Backend& tested_;
  BackendUse use_;
  RandomStream random_{1};
  Results results_;
};

// Rounding alone stays well below these. On a GPU, float32 GEMMs may be TF32.
double tolerance(const BackendUse& use) {
  if (use.type == at::kBFloat16) return 3e-2;
  return use.type == at::kFloat && use.device.is_cpu() ? 1e-4 : 5e-3;
}

std::optional<std::string> compare(const Results& actual, const Results& expected, double tolerance) {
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
  const Results expected =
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
