#pragma once

#include "nn/residual.h"

namespace nmt {

// Keeps one wide tensor for backward: plain ReLU's output, or else the activation's input.
class FeedForward final : public Branch {
 public:
  FeedForward(const Parameters& parameters, const std::string& name, const ModelSpec& model, Side side);

  Tensor forward(const Context& context, const Tensor& input, const Epilogue* epilogue, Tape* tape) const override;
  Tensor backward(const Context& context, const LazyTensor& input, Tensor gradient, const GradientOut& out,
                  Tape& tape) const override;
  const Linear& last_linear() const override { return output_; }

 private:
  bool fuses_activation() const { return activation_ == Activation::kRelu && !gated_; }
  Pointwise pointwise(const Context& context) const;
  Tensor hidden_from(const Context& context, const Tensor& kept, bool may_overwrite) const;
  Tensor wide_gradient(const Context& context, Tensor gradient, Tape::Frame frame) const;

  Linear input_;
  Linear output_;
  Activation activation_;
  bool gated_;
  double dropout_;
};

}  // namespace nmt
