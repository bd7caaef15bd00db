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
          .weight_factor = static_cast<float>(1 - learning_rate * weight_decay)};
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
  gemm(input, weight.t(), output, Write::kReplace);
  activate(step, output, residual, output);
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

void Backend::add_bias_gradients(const QueryKeyValue& gradients, const QueryKeyValue& bias_gradients) {
  for (const auto member : {&QueryKeyValue::queries, &QueryKeyValue::keys, &QueryKeyValue::values}) {
    if ((bias_gradients.*member).defined()) activate_backward({}, {}, gradients.*member, {}, bias_gradients.*member);
  }
}

}  // namespace nmt
