#pragma once

#include "backend/backend.h"
#include "nn/parameters.h"

// The two smallest parts that have weights. They point into Parameters, and are cheap to copy.
namespace nmt {

class Linear {
 public:
  // A hidden layer: `blocks` maps side by side, each with `outputs`.
  Linear(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs, int64_t blocks = 1);
  Linear(const Parameter& weight, const Parameter& bias) : weight_(&weight), bias_(&bias) {}

  // Without the bias, which the caller fuses into its next step.
  Tensor product(Backend& backend, const Tensor& input) const { return backend.matmul(input, weight().t()); }
  Tensor forward(Backend& backend, const Tensor& input, Activation activation = Activation::kIdentity,
                 const Dropout& dropout = {}) const;

  // These two do nothing while frozen.
  void add_weight_gradient(Backend& backend, const Tensor& output_gradient, const Tensor& input) const;
  void add_bias_gradient(Backend& backend, const Tensor& output_gradient) const;

  const Tensor& weight() const { return weight_->factor; }  // [padded outputs, inputs]
  const Tensor& bias() const { return bias_->value; }
  const Tensor& bias_gradient() const { return bias_->gradient; }
  int64_t outputs() const { return weight_->shape[0]; }
  int64_t padded_outputs() const { return weight_->padded_rows; }
  bool trainable() const { return weight_->trainable(); }

 private:
  const Parameter* weight_;
  const Parameter* bias_;
};

class Norm {
 public:
  Norm() = default;  // Passes values through.
  Norm(Parameters& parameters, const std::string& prefix, int64_t width);

  Tensor forward(Backend& backend, const Tensor& input, at::ScalarType type) const;

  // Turns the output's gradient into the input's, in place.
  void backward(Backend& backend, const Tensor& input, const Tensor& gradient) const;
  void backward_adding(Backend& backend, const Tensor& input, const Tensor& output_gradient,
                       const Tensor& input_gradient) const;

  bool trainable() const { return gamma_ != nullptr && gamma_->trainable(); }

 private:
  const Parameter* gamma_ = nullptr;
  const Parameter* beta_ = nullptr;
};

Initializer glorot(int64_t inputs, int64_t outputs);

}  // namespace nmt
