#pragma once

#include <functional>
#include <optional>

#include "backend/backend.h"
#include "nn/parameters.h"

namespace nmt {

// residual + dropout(activation(x)), fused into the GEMM. The activation is the identity or ReLU.
struct Epilogue {
  Activation activation = Activation::kIdentity;
  Dropout dropout;
  Tensor residual;  // Optional. The output has its type.

  // Optional, with a residual: the norm that follows. If the backend computes that in the same pass, `normed` gets it.
  std::optional<NormWeights> next_norm;
  Tensor* normed = nullptr;
};

// An input that is computed again, or handed over, only if a weight's gradient needs it. It is freed right after.
using LazyTensor = std::function<Tensor()>;

// Where the gradient of an input goes. By default, into a new tensor in the model's precision.
struct GradientOut {
  Tensor tensor;
  Write write = Write::kReplace;
  bool is_wanted = true;
};

// The only code that multiplies by a weight matrix. It points into Parameters, and is cheap to copy.
class Linear {
 public:
  Linear(const Parameters& parameters, const std::string& name)
      : Linear(parameters.at(name + "/weight"), parameters.find(name + "/bias")) {}
  Linear(const Parameter& weight, const Parameter* bias) : weight_(&weight), bias_(bias) {}

  Tensor forward(Backend& backend, const Tensor& input, const Epilogue& epilogue = {}) const;

  // For an empty epilogue. Adds to the parameters' gradients, and returns the input's.
  Tensor backward(Backend& backend, const LazyTensor& input, const Tensor& gradient, const GradientOut& out = {}) const;

  // The same pair without the bias, which the caller fuses into a kernel of its own. The output has the padding
  // columns, and is new unless one is given.
  Tensor multiply(Backend& backend, const Tensor& input, Tensor output = {}) const;
  Tensor multiply_backward(Backend& backend, const LazyTensor& input, const Tensor& gradient,
                           const GradientOut& out = {}) const;

  Tensor bias() const { return value_of(bias_); }
  Tensor bias_gradient() const { return gradient_of(bias_); }
  int64_t outputs() const { return weight_->shape[0]; }
  int64_t padded_outputs() const { return weight_->padded_rows; }
  const ParameterGroup& group() const { return *weight_->group; }
  bool trainable() const { return weight_->trainable(); }

 private:
  const Parameter* weight_;  // [outputs, inputs]
  const Parameter* bias_;    // Optional.
};

}  // namespace nmt
