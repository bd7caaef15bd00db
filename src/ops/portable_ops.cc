#include <ATen/ops/arange.h>
#include <ATen/ops/dot.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/gelu_backward.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/silu_backward.h>

#include "ops/ops.h"
#include "ops/portable_attention.h"
#include "ops/portable_dropout.h"

namespace nmt {
namespace {

Tensor with_bias(const Tensor& input, const Tensor& bias) { return bias.defined() ? input.add(bias) : input; }

Tensor with_dropout(const Tensor& input, const Dropout& dropout) {
  if (dropout.rate == 0) return input;
  const auto options = input.options().dtype(at::kInt);
  return dropout_factors(dropout, at::arange(input.size(0), options).unsqueeze(1), at::arange(input.size(1), options))
      .mul_(input);
}

template <typename T>
std::vector<T> download(const Tensor& tensor) {
  const Tensor host = tensor.to(at::kCPU, c10::CppTypeToScalarType<T>::value).contiguous();
  return {host.data_ptr<T>(), host.data_ptr<T>() + host.numel()};
}

class PortableOps final : public Ops {
 public:
  explicit PortableOps(c10::Device device) : scalar_(at::empty({}, device)) {}

  std::string name() const override { return "portable kernels"; }

  void multiply(const Tensor& left, const Tensor& right, const Tensor& result, Write write) override {
    result.addmm_(left, right, /*beta=*/write == Write::kAdd ? 1 : 0);
  }

  Tensor embed(const Tensor& table, const Tensor& ids, float scale, const Tensor& position_table,
               const Tensor& positions) override {
    return position_table.index_select(0, positions).add_(table.index_select(0, ids), scale);
  }

  void embed_backward(const Tensor& gradient, const Tensor& ids, float scale, const Tensor& table_gradient) override {
    table_gradient.index_add_(0, ids, gradient, scale);
  }

  void activate(const Pointwise& step, const Tensor& input, const Tensor& residual, const Tensor& output) override {
    Tensor value = with_bias(input, step.bias);
    if (step.activation == Activation::kRelu) value = value.relu();
    if (step.activation == Activation::kGelu) value = at::gelu(value);
    if (step.activation == Activation::kSwish) value = at::silu(value);
    output.copy_(with_dropout(value, step.dropout));
    if (residual.defined()) output.add_(residual);
  }

  void activate_backward(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient,
                         const Tensor& input_gradient, const Tensor& bias_gradient) override {
    Tensor gradient = step.activation == Activation::kRelu
                          ? output_gradient.mul(step.dropout.mask().scale).masked_fill_(saved.le(0), 0)
                          : with_dropout(output_gradient, step.dropout);
    if (step.activation == Activation::kGelu) gradient = at::gelu_backward(gradient, with_bias(saved, step.bias));
    if (step.activation == Activation::kSwish) gradient = at::silu_backward(gradient, with_bias(saved, step.bias));
    if (bias_gradient.defined()) bias_gradient.add_(gradient.sum(0));
    if (input_gradient.defined()) input_gradient.copy_(gradient);
  }

  Tensor layer_norm(const Tensor& input, const Tensor& gamma, const Tensor& beta) override {
    return at::layer_norm(input, gamma.sizes(), gamma, beta, kernels::kNormEpsilon);
  }

  void layer_norm_backward(const Tensor& input, const Tensor& gamma, const Tensor& output_gradient,
                           const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                           const Tensor& beta_gradient) override {
    const auto row_mean = [](const Tensor& values) { return values.mean(1, /*keepdim=*/true); };
    const Tensor normalized = input.sub(row_mean(input));
    const Tensor inverse_deviation = row_mean(normalized.square()).add_(kernels::kNormEpsilon).rsqrt_();
    normalized.mul_(inverse_deviation);
    if (gamma_gradient.defined()) gamma_gradient.add_(output_gradient.mul(normalized).sum(0));
    if (beta_gradient.defined()) beta_gradient.add_(output_gradient.sum(0));
    const Tensor gradient = output_gradient.mul(gamma);
    const Tensor along_input = row_mean(gradient.mul(normalized));
    gradient.sub_(row_mean(gradient)).addcmul_(normalized, along_input, -1).mul_(inverse_deviation);
    if (write == Write::kAdd) gradient.add_(input_gradient);
    input_gradient.copy_(gradient);
  }

  Tensor attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    return portable::attention(input, layout);
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, const Tensor& context_gradient,
                          const QueryKeyValue& gradients) override {
    portable::attention_backward(input, layout, context_gradient, gradients);
  }

  Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible,
                          int64_t heads) override {
    return portable::cached_attention(queries, cache, visible, heads);
  }

  void cross_entropy(const Tensor& logits, const Tensor& bias, const Tensor& labels, const LossOptions& options,
                     const Tensor& bias_gradient, const Tensor& loss_sum) override {
    const double other_share = options.smoothing / static_cast<double>(logits.size(1) - 1);
    const double label_extra = 1 - options.smoothing - other_share;
    const Tensor label_columns = labels.to(at::kLong).unsqueeze(1);
    const Tensor log_probabilities = logits.add_(bias).log_softmax(1);
    loss_sum.sub_(log_probabilities.gather(1, label_columns).sum(at::kDouble), label_extra);
    loss_sum.sub_(log_probabilities.sum(1).sum(at::kDouble), other_share);
    if (options.gradient_scale == 0) return;
    logits.copy_(log_probabilities.exp_()).sub_(other_share);
    logits.scatter_add_(1, label_columns, logits.new_full(label_columns.sizes(), -label_extra))
        .mul_(options.gradient_scale);
    if (bias_gradient.defined()) bias_gradient.add_(logits.sum(0));
  }

  TopTokens top_tokens(const Tensor& logits, const Tensor& bias, int64_t count) override {
    const auto [log_probabilities, ids] = logits.add_(bias).log_softmax(1).topk(count, 1);
    return {count, download<int32_t>(ids), download<float>(log_probabilities)};
  }

  void adam(const AdamBuffers& buffers, const AdamFactors& factors) override {
    const Tensor& gradients = buffers.gradients.mul_(factors.gradient_scale);
    buffers.first_moments.lerp_(gradients, 1 - factors.beta_1);
    buffers.second_moments.mul_(factors.beta_2).addcmul_(gradients, gradients, 1 - factors.beta_2);
    // The gradients are spent, so their buffer serves as scratch.
    const Tensor& deviations =
        gradients.copy_(buffers.second_moments).sqrt_().mul_(factors.second_correction).add_(factors.epsilon);
    buffers.weights.addcdiv_(buffers.first_moments, deviations, -factors.step_size);
    gradients.zero_();
  }

  double sum_of_squares(const Tensor& values) override {
    constexpr int64_t kBlock = int64_t{1} << 30;  // BLAS counts in 32 bits.
    double total = 0;
    for (const Tensor& block : values.split(kBlock)) total += at::dot_out(scalar_, block, block).item<double>();
    return total;
  }

 private:
  Tensor scalar_;
};

}  // namespace

std::unique_ptr<Ops> make_portable_ops(c10::Device device) { return std::make_unique<PortableOps>(device); }

}  // namespace nmt
