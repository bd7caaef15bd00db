#pragma once

#include "backend/backend.h"

namespace nmt {

// Widens 16-bit tensors, computes in float32, and narrows the result. Backends that speed up only some operations
// derive from it.
class ReferenceBackend : public Backend {
 public:
  explicit ReferenceBackend(c10::Device device) : ReferenceBackend(device, device.type()) {}

  std::string name() const override { return "reference kernels"; }

  void gemm(const Tensor& left, const Tensor& right, const Tensor& result, Write write) override;
  void widen(const StoredMatrix& matrix, const RowChoice& rows, float factor, const Tensor& output) override;
  Tensor embed(const Tensor& table, const Tensor& ids, float scale, const Tensor& position_table,
               const Tensor& positions) override;
  void embed_backward(const Tensor& gradient, const Tensor& ids, float scale, const Tensor& table_gradient) override;
  void activate(const Pointwise& step, const Tensor& input, const Tensor& residual, const Tensor& output) override;
  void activate_backward(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient,
                         const Tensor& input_gradient, const Tensor& bias_gradient) override;
  void rotate(const Tensor& heads, const Rotation& rotation, Direction direction) override;
  Tensor layer_norm(const Tensor& input, const NormWeights& weights, at::ScalarType type) override;
  void layer_norm_backward(const Tensor& input, const NormWeights& weights, const Tensor& output_gradient,
                           const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                           const Tensor& beta_gradient) override;
  Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) override;
  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override;
  Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible, int64_t heads,
                          const AttentionScoring& scoring) override;
  void cross_entropy(const Tensor& logits, const Tensor& bias, const Tensor& labels, const LossOptions& options,
                     const Tensor& bias_gradient, const Tensor& loss_sum) override;
  void paired_cross_entropy(const Tensor& logits, const Tensor& second_logits, const Tensor& bias, const Tensor& labels,
                            const LossOptions& options, const Tensor& bias_gradient, const Tensor& loss_sum) override;
  void top_tokens(const Tensor& logits, const Tensor& bias, const RankedTokens& top) override;
  void draw_tokens(const Tensor& logits, const Tensor& bias, const Draws& draws, const RankedTokens& top) override;
  void advance_beams(const Hypotheses& last, const RankedTokens& top, const BeamOptions& options,
                     const Hypotheses& next) override;
  void adam(std::span<const AdamBuffers> buffers, const AdamParams& params, const ClipOrSkip& clip) override;
  void compact_step(StepPart part, std::span<const CompactBuffers> buffers, const AdamParams& params,
                    const ClipOrSkip& clip) override;
  void muon(std::span<const MuonMatrix> matrices, const MuonParams& params, const ClipOrSkip& clip) override;
  void sum_of_squares(const Tensor& values, const Tensor& sum) override;

 protected:
  ReferenceBackend(c10::Device device, c10::DeviceType size_scratch_for);

 private:
  void decide_step(const ClipOrSkip& clip) const;

  Tensor verdict_;  // The gradients' divisor, 1 to skip, and Adam's step.
  Tensor wide_;     // Float64 scratch: two scalars, then a block.
};

}  // namespace nmt
