#include "backend/reference/reference_backend.h"

#include <ATen/ops/_foreach_zero.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/dot.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/gelu_backward.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/silu_backward.h>
#include <ATen/ops/zeros.h>

#include <cfloat>

#include "backend/muon.h"
#include "backend/reference/attention.h"
#include "backend/reference/dropout.h"
#include "backend/tensor_lists.h"
#include "base/random.h"
#include "runtime/host_transfer.h"

namespace nmt {
namespace {

Tensor with_bias(const Tensor& input, const Tensor& bias) {
  return bias.defined() ? input.add(bias) : input.to(at::kFloat);
}

Tensor with_dropout(const Tensor& input, const Dropout& dropout) {
  if (dropout.rate == 0) return input;
  const auto options = input.options().dtype(at::kInt);
  return dropout_mask_values(dropout, at::arange(input.size(0), options).unsqueeze(1),
                             at::arange(input.size(1), options))
      .mul_(input);
}

Tensor wide(const Tensor& tensor) { return tensor.to(at::kFloat); }

Tensor activated(Activation activation, const Tensor& input) {
  if (activation == Activation::kRelu) return input.relu();
  if (activation == Activation::kGelu) return at::gelu(input);
  if (activation == Activation::kGeluTanh) return at::gelu(input, "tanh");
  return activation == Activation::kSwish ? at::silu(input) : input;
}

Tensor activated_backward(Activation activation, const Tensor& gradient, const Tensor& input) {
  if (activation == Activation::kRelu) return gradient.masked_fill(input.le(0), 0);
  if (activation == Activation::kGelu) return at::gelu_backward(gradient, input);
  if (activation == Activation::kGeluTanh) return at::gelu_backward(gradient, input, "tanh");
  return activation == Activation::kSwish ? at::silu_backward(gradient, input) : gradient;
}

Tensor pointwise_gradient(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient) {
  if (step.activation == Activation::kRelu && !step.gated)
    return output_gradient.mul(step.dropout.mask().scale).masked_fill_(saved.le(0), 0);
  Tensor gradient = with_dropout(output_gradient, step.dropout);
  if (step.activation == Activation::kIdentity && !step.gated) return gradient;
  const Tensor input = with_bias(saved, step.bias);
  if (!step.gated) return activated_backward(step.activation, gradient, input);
  const auto halves = input.chunk(2, 1);
  return at::cat({activated_backward(step.activation, gradient.mul(halves[1]), halves[0]),
                  gradient.mul(activated(step.activation, halves[0]))},
                 1);
}

Tensor row_mean(const Tensor& values) { return values.mean(1, /*keepdim=*/true); }

Tensor inverse_root_mean_square(const Tensor& values, float epsilon) {
  return row_mean(values.square()).add_(epsilon).rsqrt_();
}

}  // namespace

ReferenceBackend::ReferenceBackend(c10::Device device, c10::DeviceType size_scratch_for)
    : verdict_(at::zeros({3}, device)),
      wide_(verdict_.new_empty({2 + (size_scratch_for == c10::kCPU ? 1 << 10 : 1 << 18)}, at::kDouble)) {}

void ReferenceBackend::gemm(const Tensor& left, const Tensor& right, const Tensor& result, Write write) {
  const Tensor sum = wide(result);
  result.copy_(sum.addmm_(wide(left), wide(right), /*beta=*/write == Write::kAdd ? 1 : 0));
}

void ReferenceBackend::widen(const StoredMatrix& matrix, const RowChoice& rows, float factor, const Tensor& output) {
  const Tensor ids = rows.ids.defined()
                         ? rows.ids
                         : at::arange(rows.first, rows.first + output.size(0), output.options().dtype(at::kInt));
  const Tensor values = wide(matrix.stored.values.index_select(0, ids));
  if (const Tensor& scales = matrix.stored.scales; scales.defined())
    values.mul_(scales.index_select(0, ids).repeat_interleave(kInt8Block, 1).narrow(1, 0, values.size(1)));
  if (matrix.own_rows.defined()) {
    const Tensor own = ids.sub(matrix.first_own_row);
    const Tensor within = own.clamp(0, matrix.own_rows.size(0) - 1);
    values.copy_(matrix.own_rows.index_select(0, within).where(own.eq(within).unsqueeze(1), values));
  }
  output.copy_(values.mul_(factor));
}

Tensor ReferenceBackend::embed(const Tensor& table, const Tensor& ids, float scale, const Tensor& position_table,
                               const Tensor& positions) {
  return position_table.index_select(0, positions).add_(table.index_select(0, ids), scale);
}

void ReferenceBackend::embed_backward(const Tensor& gradient, const Tensor& ids, float scale,
                                      const Tensor& table_gradient) {
  table_gradient.index_add_(0, ids, gradient, scale);
}

void ReferenceBackend::activate(const Pointwise& step, const Tensor& input, const Tensor& residual,
                                const Tensor& output) {
  Tensor value = with_bias(input, step.bias);
  const auto halves = value.chunk(step.gated ? 2 : 1, 1);
  value = activated(step.activation, halves.front());
  if (step.gated) value = value.mul(halves.back());
  value = with_dropout(value, step.dropout);
  output.copy_(residual.defined() ? value.add(residual) : value);
}

void ReferenceBackend::activate_backward(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient,
                                         const Tensor& input_gradient, const Tensor& bias_gradient) {
  const Tensor gradient = pointwise_gradient(step, saved, wide(output_gradient));
  if (bias_gradient.defined()) bias_gradient.add_(gradient.sum(0));
  if (input_gradient.defined()) input_gradient.copy_(gradient);
}

void ReferenceBackend::rotate(const Tensor& heads, const Rotation& rotation, Direction direction) {
  // The first and the second of each pair, as views of [tokens, heads, depth / 2].
  const auto pairs = [&](const Tensor& rows) {
    const Tensor by_head = rows.unflatten(1, {-1, rotation.table.size(1)});
    return rotation.interleaved ? by_head.unflatten(2, {-1, 2}).unbind(3) : by_head.chunk(2, 2);
  };
  const auto x = pairs(heads);
  const auto turn = pairs(rotation.table.index_select(0, rotation.rows));
  const Tensor sines = direction == Direction::kForward ? turn[1] : turn[1].neg();
  const Tensor first = x[0].mul(turn[0]).sub_(x[1].mul(sines));
  x[1].copy_(x[1].mul(turn[0]).add_(x[0].mul(sines)));
  x[0].copy_(first);
}

Tensor ReferenceBackend::layer_norm(const Tensor& input, const NormWeights& weights, at::ScalarType type) {
  const auto& [gamma, beta, epsilon] = weights;
  if (!beta.defined()) return input.mul(inverse_root_mean_square(input, epsilon)).mul_(gamma).to(type);
  return at::layer_norm(input, gamma.sizes(), gamma, beta, epsilon).to(type);
}

void ReferenceBackend::layer_norm_backward(const Tensor& input, const NormWeights& weights,
                                           const Tensor& output_gradient, const Tensor& input_gradient, Write write,
                                           const Tensor& gamma_gradient, const Tensor& beta_gradient) {
  const bool subtracts_mean = weights.beta.defined();
  const Tensor normalized = subtracts_mean ? input.sub(row_mean(input)) : input.clone();
  const Tensor inverse_deviation = inverse_root_mean_square(normalized, weights.epsilon);
  normalized.mul_(inverse_deviation);
  if (gamma_gradient.defined()) gamma_gradient.add_(output_gradient.mul(normalized).sum(0));
  if (beta_gradient.defined()) beta_gradient.add_(wide(output_gradient).sum(0));
  const Tensor gradient = output_gradient.mul(weights.gamma);
  const Tensor along_input = row_mean(gradient.mul(normalized));
  if (subtracts_mean) gradient.sub_(row_mean(gradient));
  gradient.addcmul_(normalized, along_input, -1).mul_(inverse_deviation);
  if (write == Write::kAdd) gradient.add_(input_gradient);
  input_gradient.copy_(gradient);
}

Attended ReferenceBackend::attention(const QueryKeyValue& input, const AttentionLayout& layout) {
  return {reference::attention(input, layout)};
}

void ReferenceBackend::attention_backward(const QueryKeyValue& input, const AttentionLayout& layout,
                                          std::span<const Tensor> /*saved*/, const Tensor& context_gradient,
                                          const QueryKeyValue& gradients) {
  reference::attention_backward(input, layout, context_gradient, gradients);
  add_bias_gradients(gradients, layout.bias_gradients);
}

Tensor ReferenceBackend::cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible,
                                          int64_t heads, const AttentionScoring& scoring) {
  return reference::cached_attention(queries, cache, visible, heads, scoring);
}

void ReferenceBackend::cross_entropy(const Tensor& logits, const Tensor& bias, const Tensor& labels,
                                     const LossOptions& options, const Tensor& bias_gradient, const Tensor& loss_sum) {
  const int64_t classes = bias.numel();
  const double other_share = options.smoothing / static_cast<double>(classes - 1);
  const double label_extra = 1 - options.smoothing - other_share;
  const Tensor is_padding = labels.lt(0).unsqueeze(1);
  const Tensor label_columns = labels.clamp_min(0).to(at::kLong).unsqueeze(1);
  const Tensor scores = logits.narrow(1, 0, classes).add(bias).log_softmax(1).masked_fill_(is_padding, 0);
  loss_sum.sub_(scores.gather(1, label_columns).sum(at::kDouble), label_extra);
  loss_sum.sub_(scores.sum(1).sum(at::kDouble), other_share);
  if (options.gradient_scale == 0) return;
  const Tensor& gradient = scores.exp_().sub_(other_share);
  gradient.scatter_add_(1, label_columns, gradient.new_full(label_columns.sizes(), -label_extra));
  gradient.mul_(options.gradient_scale).masked_fill_(is_padding, 0);
  logits.zero_().narrow(1, 0, classes).copy_(gradient);
  if (bias_gradient.defined()) bias_gradient.add_(gradient.sum(0));
}

void ReferenceBackend::paired_cross_entropy(const Tensor& logits, const Tensor& second_logits, const Tensor& bias,
                                            const Tensor& labels, const LossOptions& options,
                                            const Tensor& bias_gradient, const Tensor& loss_sum) {
  const Tensor first = logits.narrow(1, 0, bias.numel());
  const Tensor second = second_logits.narrow(1, 0, bias.numel());
  const Tensor gap = first.to(at::kFloat).sub(second);
  const Tensor p = first.add(bias).softmax(1);
  const Tensor q = second.add(bias).softmax(1);
  const Tensor weight = labels.ge(0).unsqueeze(1).mul(options.gradient_scale * options.consistency / 4);
  const Tensor own_sum = loss_sum.new_zeros({});
  const auto add_pass = [&](const Tensor& own, const Tensor& ours, const Tensor& theirs, double sign) {
    const Tensor wide = own.to(at::kFloat);
    cross_entropy(wide, bias, labels, {options.smoothing, options.gradient_scale / 2}, bias_gradient, own_sum);
    const Tensor pull = gap.sub(ours.mul(gap).sum(1, true)).mul_(sign).add_(1).mul_(ours).sub_(theirs).mul_(weight);
    wide.narrow(1, 0, bias.numel()).add_(pull);
    own.copy_(wide);
    if (bias_gradient.defined()) bias_gradient.add_(pull.sum(0));
  };
  add_pass(logits, p, q, 1);
  add_pass(second_logits, q, p, -1);
  loss_sum.add_(own_sum, 0.5);
}

void ReferenceBackend::top_tokens(const Tensor& logits, const Tensor& bias, const RankedTokens& top) {
  const auto [log_probabilities, ids] =
      logits.narrow(1, 0, bias.numel()).add_(bias).log_softmax(1).topk(top.ids.size(1), 1);
  top.ids.copy_(ids);
  top.log_probabilities.copy_(log_probabilities);
}

void ReferenceBackend::draw_tokens(const Tensor& logits, const Tensor& bias, const Draws& draws,
                                   const RankedTokens& top) {
  const Tensor scores = logits.narrow(1, 0, bias.numel()).add_(bias).log_softmax(1);
  const Tensor noise = scores.new_empty(scores.sizes(), scores.options().device(at::kCPU));
  float* next = noise.data_ptr<float>();
  for (const uint64_t key : draws.keys) {
    for (int64_t id = 0; id < bias.numel(); ++id)
      *next++ = static_cast<float>(RandomStream(derive_key(key, id)).gumbel());
  }
  const Tensor ids = std::get<1>(scores.add(noise.to(scores.device()), draws.temperature).topk(top.ids.size(1), 1));
  top.ids.copy_(ids);
  top.log_probabilities.copy_(scores.gather(1, ids));
}

void ReferenceBackend::advance_beams(const Hypotheses& last, const RankedTokens& top, const BeamOptions& options,
                                     const Hypotheses& next) {
  const Tensor candidates = top.log_probabilities.add(last.scores.unsqueeze(1))
                                .masked_fill_(top.ids.lt(options.first_word), -INFINITY)
                                .view({options.sentences, -1});
  const auto [scores, places] = candidates.topk(next.scores.numel() / options.sentences, 1);
  const Tensor chosen =
      at::arange(options.sentences, places.options()).mul_(candidates.size(1)).unsqueeze(1).add(places).flatten();
  next.scores.copy_(scores.flatten());
  next.tokens.copy_(top.ids.flatten().index_select(0, chosen));
  next.parents.copy_(chosen.div(top.ids.size(1), "floor"));
  const Tensor own_rows = at::arange(chosen.numel(), next.parents.options()).add_(options.first_cache_row);
  next.prefixes.rows.copy_(at::cat({last.prefixes.rows.index_select(0, next.parents), own_rows.unsqueeze(1)}, 1));
  next.prefixes.counts.fill_(next.prefixes.rows.size(1));
}

// ClipOrSkip's rules, as in-place operations on the device.
void ReferenceBackend::decide_step(const ClipOrSkip& clip) const {
  const Tensor norm = wide_[0].copy_(clip.sum_of_squares).sqrt_().mul_(clip.unscale);
  const Tensor excess = wide_[1].copy_(norm).div_(clip.max_norm).clamp_min_(1);
  norm.div_(excess).nan_to_num_(/*nan=*/DBL_MAX).gt_(ClipOrSkip::kLargestNorm);
  verdict_[0].copy_(excess.div_(clip.unscale));
  verdict_[1].copy_(norm);
}

void ReferenceBackend::adam(std::span<const AdamBuffers> buffers, const AdamParams& params, const ClipOrSkip& clip) {
  decide_step(clip);
  std::vector<AdamBuffers> stepping;
  std::ranges::copy_if(buffers, std::back_inserter(stepping),
                       [](const AdamBuffers& one) { return one.gradients.defined(); });
  const auto all = [&](Tensor AdamBuffers::* member) { return each(std::span<const AdamBuffers>(stepping), member); };
  if (params.lets_rest) {  // LibTorch's step can't.
    for (const AdamBuffers& one : stepping)
      compact_step(StepPart::kAdam,
                   std::array{CompactBuffers{one.weights, one.gradients, one.first_moments, one.second_moments}},
                   params, clip);
  } else if (!stepping.empty()) {
    at::_fused_adamw_(all(&AdamBuffers::weights), all(&AdamBuffers::gradients), all(&AdamBuffers::first_moments),
                      all(&AdamBuffers::second_moments), {},
                      std::vector(stepping.size(), verdict_[2].fill_(params.step)), params.learning_rate, params.beta_1,
                      params.beta_2, params.weight_decay, params.epsilon,
                      /*amsgrad=*/false, /*maximize=*/false, /*grad_scale=*/verdict_[0], /*found_inf=*/verdict_[1]);
    at::_foreach_zero_(all(&AdamBuffers::gradients));
  }
  const Tensor share = verdict_[1].neg_().add_(1).mul_(params.average_share);
  for (const AdamBuffers& one : buffers) {
    if (one.copy.defined()) one.copy.copy_(one.weights);
    if (one.average.defined()) one.average.lerp_(one.weights, share);
  }
}

void ReferenceBackend::muon(std::span<const MuonMatrix> matrices, const MuonParams& params, const ClipOrSkip& clip) {
  decide_step(clip);
  muon::reference_step(matrices, params, verdict_[0], verdict_[1]);
}

void ReferenceBackend::sum_of_squares(const Tensor& values, const Tensor& sum) {
  sum.zero_();
  Tensor part = wide_[0];
  for (const Tensor& block : values.split(wide_.numel() - 2)) {
    const Tensor doubles = wide_.narrow(0, 2, block.numel()).copy_(block);
    sum.add_(at::dot_out(part, doubles, doubles));
  }
}

std::unique_ptr<Backend> make_reference_backend(c10::Device device) {
  return std::make_unique<ReferenceBackend>(device);
}

}  // namespace nmt
