#include "nn/linear.h"

namespace nmt {

Tensor Linear::forward(Backend& backend, const Tensor& input, const Epilogue& epilogue) const {
  Tensor output = (epilogue.residual.defined() ? epilogue.residual : input).new_empty({input.size(0), outputs()});
  const Pointwise step{.bias = bias(),
                       .activation = epilogue.activation,
                       .dropout = epilogue.dropout,
                       .bias_copy = bias_ != nullptr ? bias_->compute_copy.flatten() : Tensor()};
  if (epilogue.next_norm && !backend.fuses_epilogue(step, /*has_residual=*/true)) {
    *epilogue.normed =
        backend.add_and_norm(step, multiply(backend, input), epilogue.residual, output, *epilogue.next_norm);
  } else {
    backend.linear(input, weight_->compute_copy, step, epilogue.residual, output);
  }
  return output;
}

Tensor Linear::backward(Backend& backend, const LazyTensor& input, const Tensor& gradient,
                        const GradientOut& out) const {
  if (bias_gradient().defined()) backend.activate_backward({}, {}, gradient, {}, bias_gradient());
  return multiply_backward(backend, input, gradient, out);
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
