#pragma once

#include "nn/context.h"

namespace nmt {

// LayerNorm or RMSNorm. Keeps nothing for backward, which computes the statistics again from the float32 input.
class Norm {
 public:
  Norm() = default;  // Passes values through, which only a stack's first one may.
  Norm(const Parameters& parameters, const std::string& name, double epsilon)
      : gamma_(&parameters.at(name + "/gamma")),
        beta_(parameters.find(name + "/beta")),
        epsilon_(static_cast<float>(epsilon)) {}

  Tensor forward(Backend& backend, const Tensor& input, at::ScalarType type) const {
    return gamma_ == nullptr ? input.to(type) : backend.layer_norm(input, weights(), type);
  }

  // The input's gradient may be the output's, and must be where this passes values through. In the same pass, it goes
  // on to `below`, the branch that ended in this input.
  void backward(Backend& backend, const Tensor& input, const Tensor& output_gradient, const Tensor& input_gradient,
                Write write, const BranchGradient& below) const {
    if (gamma_ == nullptr) return;
    backend.add_and_norm_backward(input, weights(), output_gradient, input_gradient, write, gamma_->gradient,
                                  gradient_of(beta_), below);
  }

  NormWeights weights() const { return {gamma_->value, value_of(beta_), epsilon_}; }
  bool trainable() const { return gamma_ != nullptr && gamma_->trainable(); }

 private:
  const Parameter* gamma_ = nullptr;
  const Parameter* beta_ = nullptr;
  float epsilon_ = 0;
};

}  // namespace nmt
