#include "backend/backend.h"

#include <ATen/Context.h>

namespace nmt {

kernels::DropoutMask Dropout::mask(int64_t row) const {
  return {.key_low = static_cast<uint32_t>(key),
          .key_high = static_cast<uint32_t>(key >> 32U),
          .token_offset = static_cast<uint32_t>(token_offset + row),
          .threshold = static_cast<uint32_t>(rate * 0x1p24),
          .scale = static_cast<float>(1 / (1 - rate))};
}

kernels::AdamStep AdamParams::settings() const {
  const auto steps = static_cast<double>(step);
  return {.beta_1 = static_cast<float>(beta_1),
          .beta_2 = static_cast<float>(beta_2),
          .epsilon = static_cast<float>(epsilon),
          .step_size = static_cast<float>(learning_rate / (1 - std::pow(beta_1, steps))),
          .second_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(beta_2, steps))),
          .weight_factor = static_cast<float>(1 - learning_rate * weight_decay),
          .lets_rest = lets_rest};
}

bool sums_in_float16(at::ScalarType type) {
  return type == at::kHalf && at::globalContext().allowFP16AccumulationCuBLAS();
}

Tensor Backend::matmul(const Tensor& left, const Tensor& right) {
  Tensor result = left.new_empty({left.size(0), right.size(1)});
  gemm(left, right, result, Write::kReplace);
  return result;
}

void Backend::linear(const Tensor& input, const Tensor& weight, const Pointwise& step, const Tensor& residual,
                     const Tensor& output) {
  if (try_fused_linear(input, weight, step, residual, output)) return;
  gemm(input, weight.t(), output, Write::kReplace);
  activate(step, output, residual, output);
}

Tensor Backend::new_relu_mask(const Tensor& input, int64_t width) const {
  return fuses_relu_backward(width, input.scalar_type()) ? input.new_empty({input.size(0), width / 8}, at::kByte)
                                                         : Tensor();
}

void Backend::gemm_through_relu(const Tensor& left, const Tensor& right, const Pointwise& step, const Tensor& hidden,
                                const Tensor& result, const Tensor& bias_gradient) {
  // A sum over the tokens would overflow float16, so there the bias's gradient keeps a pass of its own.
  const bool sums_apart = result.scalar_type() == at::kHalf;
  if (step.relu_mask.defined() &&
      try_gemm_through_relu(left, right, step, result, sums_apart ? Tensor() : bias_gradient)) {
    if (sums_apart) activate_backward({}, {}, result, {}, bias_gradient);
    return;
  }
  gemm(left, right, result, Write::kReplace);
  activate_backward(step, hidden, result, result, bias_gradient);
}

Tensor Backend::add_and_norm(const Pointwise& step, const Tensor& branch, const Tensor& residual, const Tensor& sum,
                             const NormWeights& weights) {
  activate(step, branch, residual, sum);
  return layer_norm(sum, weights, branch.scalar_type());
}

void Backend::add_and_norm_backward(const Tensor& sum, const NormWeights& weights, const Tensor& output_gradient,
                                    const Tensor& sum_gradient, Write write, const Tensor& gamma_gradient,
                                    const Tensor& beta_gradient, const BranchGradient& branch) {
  layer_norm_backward(sum, weights, output_gradient, sum_gradient, write, gamma_gradient, beta_gradient);
  activate_backward({.dropout = branch.dropout}, {}, sum_gradient, branch.values, branch.bias);
}

Attended Backend::rotary_attention(const QueryKeyValue& input, const AttentionLayout& layout,
                                   const Rotation& rotation) {
  for (const Tensor& heads : {input.queries, input.keys}) rotate(heads, rotation, Direction::kForward);
  return attention(input, layout);
}

void Backend::rotary_attention_backward(const QueryKeyValue& input, const AttentionLayout& layout,
                                        const Rotation& rotation, std::span<const Tensor> saved,
                                        const Tensor& context_gradient, const QueryKeyValue& gradients) {
  AttentionLayout without_biases = layout;
  without_biases.bias_gradients = {};
  attention_backward(input, without_biases, saved, context_gradient, gradients);
  for (const Tensor& heads : {gradients.queries, gradients.keys}) rotate(heads, rotation, Direction::kBackward);
  add_bias_gradients(gradients, layout.bias_gradients);
}

void Backend::add_bias_gradients(const QueryKeyValue& gradients, const QueryKeyValue& bias_gradients) {
  for (const auto member : {&QueryKeyValue::queries, &QueryKeyValue::keys, &QueryKeyValue::values}) {
    if ((bias_gradients.*member).defined()) activate_backward({}, {}, gradients.*member, {}, bias_gradients.*member);
  }
}

}  // namespace nmt
