#pragma once

#include "batch/token_sample.h"
#include "model/transformer.h"

namespace nmt {

// The output layer as one micro-batch's loss sees it: all its rows, or a copy of those of a sample.
class ScoredTokens {
 public:
  ScoredTokens(const Transformer& model, const TokenSample* sample, bool training);

  // The memory that it takes for a sample of this size.
  static int64_t bytes_of_copy(const Transformer& model, int64_t tokens);

  int64_t padded_columns() const { return ids_.defined() ? rows_.size(0) : layer_.padded_outputs(); }
  const Tensor& bias() const { return bias_; }
  const Tensor& bias_gradient() const { return bias_gradient_; }  // Undefined unless it trains.

  // Without the bias.
  void multiply(const Tensor& states, const Tensor& logits) const;
  void multiply_backward(const Tensor& states, const Tensor& gradient, const Tensor& state_gradient) const;

  // After the last backward: hands the copy's gradients to the model.
  void finish() const;

 private:
  Backend& backend_;
  const Linear& layer_;
  Tensor bias_;
  Tensor bias_gradient_;
  Tensor ids_;  // These three are only for a sample.
  Tensor rows_;
  Tensor row_gradients_;
};

}  // namespace nmt
