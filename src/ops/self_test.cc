#include "ops/self_test.h"

#include <ATen/ops/empty.h>

#include "base/error.h"
#include "base/random.h"
#include "ops/muon.h"
#include "runtime/cuda.h"

namespace nmt {
namespace {

using Results = std::vector<Tensor>;

constexpr Dropout kDropout{.rate = 0.5, .key = 0x9e3779b97f4a7c15U, .first_place = 5};
constexpr int64_t kRows = 72;
constexpr int64_t kWidth = 136;
constexpr int64_t kHeads = 2;
constexpr std::array<int32_t, 5> kQueryOffsets = {0, 1, 12, 152,
                                                  160};  // One sentence spans several of a kernel's tiles.
constexpr std::array<int32_t, 5> kKeyOffsets = {0, 9, 16, 150, 152};

double inner_product(const Tensor& a, const Tensor& b) { return a.to(at::kDouble).mul(b).sum().item<double>(); }

// Each method gives the results of one path. The inputs are the same in every instance.
class Exercises {
 public:
  Exercises(Ops& ops, const OpsUse& use) : ops_(ops), use_(use) {}

  Results run(OpsPath path) {
    constexpr std::array kByPath = {&Exercises::products, &Exercises::embedding, &Exercises::pointwise,
                                    &Exercises::norm,     &Exercises::attention, &Exercises::loss,
                                    &Exercises::decoding, &Exercises::optimizer};
    (this->*kByPath.at(static_cast<size_t>(path)))();
    return results_;
  }

 private:
  Tensor wide(at::IntArrayRef shape) {
    Tensor tensor = at::empty(shape, use_.device);
    write_from_host(tensor, [&](std::span<float> values) {
      for (float& value : values) value = static_cast<float>(4 * random_.uniform() - 2);
    });
    return tensor;
  }
  Tensor narrow(at::IntArrayRef shape) { return wide(shape).to(use_.type); }
  Tensor ids(int64_t count, int64_t bound) { return wide({count}).abs_().mul_(1000).to(at::kInt).remainder_(bound); }
  Tensor result(const Tensor& tensor) { return results_.emplace_back(tensor); }

  void products() {
    const Tensor input = narrow({kRows, kWidth});
    const Tensor weight = narrow({80, kWidth});
    const Tensor output = result(narrow({kRows, 80}));
    ops_.linear(input, weight, {wide({80}), Activation::kRelu, kDropout}, {}, output);
    const Tensor residual = wide({kRows, 80});
    ops_.linear(input, weight, {.bias = residual[0]}, residual, result(residual.clone()));
    result(ops_.product(output, weight));
    ops_.multiply(output.t(), input, result(wide({80, kWidth}).mul_(100)), Write::kAdd);
  }

  void embedding() {
    const Tensor table = result(wide({20, kWidth}));
    const Tensor tokens = ids(kRows, 20);
    ops_.embed_backward(result(ops_.embed(table, tokens, 3, table, tokens.flip(0))), tokens, 3, table);
  }

  void pointwise() {
    for (const Activation activation :
         {Activation::kIdentity, Activation::kRelu, Activation::kGelu, Activation::kSwish}) {
      const Pointwise step{wide({kWidth}), activation, kDropout};
      const Tensor input = narrow({kRows, kWidth});
      const Tensor stream = result(wide({kRows, kWidth}));
      ops_.activate(step, input, stream, stream);
      ops_.activate_backward(step, input, stream, result(input.clone()), result(step.bias.clone()));
    }
  }

  void norm() {
    const Tensor input = wide({kRows, kWidth}).add_(1);
    const Tensor gamma = wide({kWidth});
    result(ops_.layer_norm(input, gamma, wide({kWidth}), use_.type));
    const Tensor gradient = narrow({kRows, kWidth});
    const Tensor sums = result(wide({2, kWidth}));
    ops_.layer_norm_backward(input, gamma, gradient, result(input.clone()), Write::kAdd, sums[0], sums[1]);
  }

  void attention() {
    for (const bool causal : {false, true}) {
      const std::span<const int32_t> key_offsets = causal ? kQueryOffsets : kKeyOffsets;
      AttentionLayout layout{kQueryOffsets,
                             key_offsets,
                             kHeads,
                             causal,
                             {},
                             upload(kQueryOffsets, use_.device),
                             upload(key_offsets, use_.device)};
      const auto make = [&] {
        const auto halves = narrow({key_offsets.back(), 2 * kHeads * use_.head_depth}).chunk(2, 1);
        return QueryKeyValue{narrow({kQueryOffsets.back(), kHeads * use_.head_depth}), halves[0], halves[1]};
      };
      const QueryKeyValue input = make();
      const QueryKeyValue gradients = make();
      const Attended plain = ops_.attention(input, layout);
      ops_.attention_backward(input, layout, plain.saved, narrow(input.queries.sizes()), gradients);
      for (const Tensor& each : {plain.context, gradients.queries, gradients.keys, gradients.values})
        result(each.clone());

      // Masks may differ between forms, so dropout is held to what any mask satisfies. The output is linear in the
      // values; hence, if backward draws forward's mask, output . output = values . their gradient.
      layout.dropout = kDropout;
      const Attended dropped = ops_.attention(input, layout);
      ops_.attention_backward(input, layout, dropped.saved, dropped.context, gradients);
      const double squares = inner_product(dropped.context, dropped.context);
      result(input.queries.new_full({}, inner_product(input.values, gradients.values) / squares, at::kFloat));
      result(input.queries.new_full({}, inner_product(ops_.attention(input, layout).context, dropped.context) / squares,
                                    at::kFloat));
      const double overlap =
          inner_product(plain.context, dropped.context) / inner_product(plain.context, plain.context);
      result(input.queries.new_full({}, std::abs(overlap - 1) < 0.25 && !dropped.context.equal(plain.context) ? 1 : 0));
    }
  }

  void loss() {
    constexpr int64_t kClasses = 603;
    const Tensor logits = result(narrow({kRows, 640}).mul_(3));
    const Tensor bias = wide({kClasses});
    const Tensor labels = ids(kRows, kClasses);
    labels[kRows - 1].fill_(-1);
    ops_.cross_entropy(logits, bias, labels, {0.1, 8}, result(bias.clone()), result(bias.new_ones({}, at::kDouble)));
  }

  void decoding() {
    const int64_t width = kHeads * use_.head_depth;
    const CacheRows visible{ids(int64_t{6} * 9, 20).view({6, 9}), ids(6, 9).add_(1)};
    const Tensor cache = narrow({20, 2 * width});
    result(ops_.cached_attention(narrow({6, 3 * width}).narrow(1, 0, width), cache, visible, kHeads));
    const Tensor bias = wide({kWidth - 3});
    TopTokens top = ops_.top_tokens(wide({6, kWidth}), bias, 5);
    result(upload(top.ids, use_.device));
    write_from_host(result(wide({std::ssize(top.ids)})),
                    [&](std::span<float> values) { std::ranges::copy(top.log_probabilities, values.begin()); });
  }

  void optimizer() {
    for (const double first_gradient : {1.0, HUGE_VAL}) {
      const Tensor all = wide({4, 1000}).abs_();
      const AdamBuffers buffers{result(all[0]), result(all[1]), result(all[2]), result(all[3])};
      buffers.gradients[0].fill_(first_gradient);
      const StepGate gate{all.new_empty({}, at::kDouble), 0.5, 10};
      ops_.sum_of_squares(buffers.gradients, gate.sum_of_squares);
      ops_.adam({&buffers, 1}, {3, 0.5, 0.6, 0.7, 0.01, 0.2}, gate);
      const Tensor matrices = wide({3, 24, 40});
      const Tensor workspace = all.new_empty({1, muon::workspace_floats(24, 40, at::kFloat)});
      const MuonMatrix matrix{result(matrices[0]), result(matrices[1]), result(matrices[2])};
      ops_.muon({&matrix, 1}, {2, 0.9, 0.1, at::kFloat, workspace}, gate);
      result(gate.sum_of_squares.reciprocal());
    }
  }

  Ops& ops_;
  OpsUse use_;
  RandomStream random_{1};
  Results results_;
};

// Rounding alone stays well below these. On a card, float32 products may be TF32.
double tolerance(const OpsUse& use) {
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

std::optional<std::string> self_test(OpsPath path, Ops& fast, Ops& portable, const OpsUse& use) {
  const Results expected = Exercises(portable, use).run(path);
  std::string problem;
  try {
    return compare(Exercises(fast, use).run(path), expected, tolerance(use));
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const std::exception& error) {
    problem = error.what();
    problem = problem.substr(0, problem.find('\n'));
  }
  if (!use.device.is_cpu() && !cuda::is_usable()) {
    const std::string_view name = kOpsPathNames.at(static_cast<size_t>(path));
    throw RunError(
        "the self-test of '{}' crashed the card ({}). Run again with NMT_TRAIN_PORTABLE={} in the environment.", name,
        problem, name);
  }
  return problem;
}

}  // namespace nmt
