#pragma once

#include <functional>
#include <optional>

#include "nn/adapter.h"
#include "nn/context.h"

namespace nmt {

// residual + dropout(activation(x)), fused into the GEMM. The activation is the identity or ReLU.
struct Epilogue {
  Activation activation = Activation::kIdentity;
  Dropout dropout;
  Tensor residual;  // Optional. The output has its type.

  // Optional, with a residual: the norm that follows. If the backend computes that in the same pass, `normed` gets it.
  std::optional<NormWeights> next_norm;
  Tensor* normed = nullptr;

  Tensor relu_mask;  // Optional: see Pointwise.
  Tensor output;     // Optional: its room, if that was taken beforehand.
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
  Linear(const Parameters& parameters, const std::string& name, const LoraSpec& lora);
  Linear(const WeightMatrix& weight, const Parameter* bias) : weight_(weight), bias_(bias) {}

  // This layer, set up for one pass over `rows`, which are by default the context's own sentences.
  Linear in(const Context& context, const UploadedSentences* rows = nullptr) const;

  Tensor forward(Backend& backend, const Tensor& input, const Epilogue& epilogue = {}) const;

  // The GEMM without the bias, which the caller fuses into a kernel of its own. The output has the padding columns, and
  // is new unless one is given. Backward adds to the weight's gradient, and returns the input's.
  Tensor multiply(Backend& backend, const Tensor& input, Tensor output = {}) const;
  Tensor multiply_backward(Backend& backend, const LazyTensor& input, const Tensor& gradient,
                           const GradientOut& out = {}) const;

  // multiply_backward() for an input that came from `step`, a plain ReLU. Returns the gradient of that step's input.
  // Only without an adapter.
  Tensor backward_through_relu(Backend& backend, const Tensor& input, const Tensor& gradient, const Pointwise& step,
                               const Tensor& steps_bias_gradient) const;

  const WeightMatrix& weight() const { return weight_; }
  bool has_adapter() const { return adapter_ != nullptr; }
  Tensor bias() const { return value_of(bias_); }
  Tensor bias_gradient() const { return gradient_of(bias_); }
  int64_t outputs() const { return weight_.parameter().shape[0]; }
  int64_t padded_outputs() const { return weight_.parameter().padded_rows; }
  const ParameterGroup& group() const { return *weight_.parameter().group; }
  bool trainable() const { return weight_.trainable() || (adapter_ && adapter_->trainable()); }

 private:
  // Calls body(weight, first row), for all rows at once or, of a large table that must be widened, for some at a time.
  void for_each_operand(Backend& backend, const std::function<void(const Tensor&, int64_t)>& body) const;
  Tensor add_weight_gradients(Backend& backend, const Tensor& input, const Tensor& gradient) const;

  WeightMatrix weight_;                     // [outputs, inputs]
  const Parameter* bias_;                   // Optional.
  std::shared_ptr<const Adapter> adapter_;  // Optional.
  Dropout adapter_dropout_;

  // Merging an adapter into the widened weight costs as much as `rank` tokens do, and leaves the epilogue fused. But it
  // can't have dropout, and a step of decoding has too few tokens to pay for it.
  bool keeps_adapter_apart_ = false;
};

}  // namespace nmt
