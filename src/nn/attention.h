#pragma once

#include "nn/positions.h"
#include "nn/residual.h"

namespace nmt {

// Multi-head attention, among a stack's own tokens or from the decoder's to the encoder's output.
class Attention final : public Branch {
 public:
  Attention(const Parameters& parameters, const SublayerSpec& sublayer, const ModelSpec& model, Side side,
            const Positions& positions);

  Tensor forward(const Context& context, const Tensor& input, const Epilogue* epilogue, Tape* tape) const override;
  Tensor backward(const Context& context, const LazyTensor& input, Tensor gradient, const GradientOut& out,
                  Tape& tape) const override;
  const Linear& last_linear() const override { return output_; }
  bool trainable() const override { return Branch::trainable() || (!source_ && positions_.trainable()); }
  bool reads_encoder() const override { return source_.has_value(); }

 private:
  std::optional<Rotation> rotation(const Context& context) const;
  AttentionScoring scoring() const;
  QueryKeyValue bias_gradients() const;
  AttentionLayout layout(const Context& context) const;
  Attended attend(const Context& context, const QueryKeyValue& input) const;
  Tensor attend_to_cache(const Context& context, const Tensor& projected) const;
  Tensor projected_gradient(const Context& context, Tensor gradient, Tape::Frame frame) const;

  const StackSpec& stack_;
  const Positions& positions_;  // Only self-attention sees them.
  bool causal_;
  double dropout_;
  Linear input_;                  // To queries, and in self-attention to keys and values too.
  std::optional<Linear> source_;  // From the encoder's output to keys and values.
  Linear output_;
  const Parameter* relative_keys_;  // Both or neither.
  const Parameter* relative_values_;
};

}  // namespace nmt
