#include "model/layers.h"

#include <cmath>

namespace nmt {

Initializer glorot(int64_t inputs, int64_t outputs) {
  return {Initializer::Kind::kUniform, std::sqrt(6 / static_cast<double>(inputs + outputs))};
}

Linear::Linear(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs, int64_t blocks) {
  Parameter& weight =
      parameters.declare(name + "/weight", {blocks * outputs, inputs}, glorot(inputs, blocks * outputs));
  weight.hidden_blocks = blocks;
  weight_ = &weight;
  bias_ = &parameters.declare(name + "/bias", {blocks * outputs}, {});
}

Tensor Linear::forward(Backend& backend, const Tensor& input, Activation activation, const Dropout& dropout) const {
  Tensor output = input.new_empty({input.size(0), outputs()});
  backend.linear(input, weight(), {bias(), activation, dropout}, {}, output);
  return output;
}

void Linear::add_weight_gradient(Backend& backend, const Tensor& output_gradient, const Tensor& input) const {
  if (trainable()) backend.gemm(output_gradient.t(), input, weight_->factor_gradient, Write::kAdd);
}

void Linear::add_bias_gradient(Backend& backend, const Tensor& output_gradient) const {
  backend.activate_backward({}, {}, output_gradient, {}, bias_gradient());
}

Norm::Norm(Parameters& parameters, const std::string& prefix, int64_t width)
    : gamma_(&parameters.declare(prefix + "gamma", {width}, {.scale = 1})),
      beta_(&parameters.declare(prefix + "beta", {width}, {})) {}

Tensor Norm::forward(Backend& backend, const Tensor& input, at::ScalarType type) const {
  return gamma_ == nullptr ? input.to(type) : backend.layer_norm(input, gamma_->value, beta_->value, type);
}

void Norm::backward(Backend& backend, const Tensor& input, const Tensor& gradient) const {
  if (gamma_ == nullptr) return;
  backend.layer_norm_backward(input, gamma_->value, gradient, gradient, Write::kReplace, gamma_->gradient,
                              beta_->gradient);
}

void Norm::backward_adding(Backend& backend, const Tensor& input, const Tensor& output_gradient,
                           const Tensor& input_gradient) const {
  backend.layer_norm_backward(input, gamma_->value, output_gradient, input_gradient, Write::kAdd, gamma_->gradient,
                              beta_->gradient);
}

}  // namespace nmt
