#include "nn/linear.h"

namespace nmt {

Tensor Linear::forward(Backend& backend, const Tensor& input, const Epilogue& epilogue) const {
  Tensor output = (epilogue.residual.defined() ? epilogue.residual : input).new_empty({input.size(0), outputs()});
  backend.linear(input, weight_->compute_copy, {bias(), epilogue.activation, epilogue.dropout}, epilogue.residual,
                 output);
  return output;
}

Tensor Linear::backward(Backend& backend, const LazyTensor& input, const Tensor& gradient, const Dropout& dropout,
                        const GradientOut& out) const {
  const at::ScalarType type = weight_->compute_copy.scalar_type();
  const Tensor changed =
      dropout.rate > 0 || gradient.scalar_type() != type ? gradient.new_empty(gradient.sizes(), type) : Tensor();
  backend.activate_backward({.dropout = dropout}, {}, gradient, changed, bias_gradient());
  return multiply_backward(backend, input, changed.defined() ? changed : gradient, out);
}

Tensor Linear::multiply(Backend& backend, const Tensor& input, Tensor output) const {
  if (!output.defined()) output = input.new_empty({input.size(0), padded_outputs()});
  backend.gemm(input, weight_->compute_copy.t(), output, Write::kReplace);
  return output;
}

Tensor Linear::multiply_backward(Backend& backend, const LazyTensor& input, const Tensor& gradient,
                                 const GradientOut& out) const {
  if (trainable()) backend.gemm(gradient.t(), input(), weight_->padded_gradient, Write::kAdd);
  if (!out.is_wanted) return {};
  if (!out.tensor.defined()) return backend.matmul(gradient, weight_->compute_copy);
  backend.gemm(gradient, weight_->compute_copy, out.tensor, out.write);
  return out.tensor;
}

}  // namespace nmt
