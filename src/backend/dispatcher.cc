#include "backend/dispatcher.h"

#include <fmt/ranges.h>

namespace nmt {
namespace {

class Dispatcher final : public Backend {
 public:
  Dispatcher(Routes routes, std::shared_ptr<Backend> reference)
      : routes_(std::move(routes)), reference_(std::move(reference)) {}

  std::string name() const override {
    std::vector<std::string> names;
    for (const auto& backend : std::span(routes_).first(static_cast<size_t>(OpGroup::kRelu))) {
      if (std::ranges::count(names, backend->name()) == 0) names.push_back(backend->name());
    }
    return fmt::format("{}", fmt::join(names, ", "));
  }

  bool fuses_epilogue(const Pointwise& step, bool has_residual) const override {
    return to(OpGroup::kGemm).fuses_epilogue(step, has_residual);
  }

  int64_t token_multiple() const override { return to(OpGroup::kGemm).token_multiple(); }

  bool try_fused_linear(const Tensor& input, const Tensor& weight, const Pointwise& step, const Tensor& residual,
                        const Tensor& output) override {
    return to(OpGroup::kGemm).try_fused_linear(input, weight, step, residual, output);
  }

  // The reference writes no masks.
  bool fuses_relu_backward(int64_t width, at::ScalarType type) const override {
    return &to(OpGroup::kPointwise) != reference_.get() && &to(OpGroup::kGemm) != reference_.get() &&
           to(OpGroup::kRelu).fuses_relu_backward(width, type);
  }

  bool try_gemm_through_relu(const Tensor& left, const Tensor& right, const Pointwise& step, const Tensor& result,
                             const Tensor& bias_gradient) override {
    return to(OpGroup::kRelu).try_gemm_through_relu(left, right, step, result, bias_gradient);
  }

  void gemm(const Tensor& left, const Tensor& right, const Tensor& result, Write write) override {
    to(OpGroup::kGemm).gemm(left, right, result, write);
  }

  void widen(const StoredMatrix& matrix, const RowChoice& rows, float factor, const Tensor& output) override {
    to(OpGroup::kPointwise).widen(matrix, rows, factor, output);
  }

  Tensor embed(const Tensor& table, const Tensor& ids, float scale, const Tensor& position_table,
               const Tensor& positions) override {
    return to(OpGroup::kEmbedding).embed(table, ids, scale, position_table, positions);
  }

  void embed_backward(const Tensor& gradient, const Tensor& ids, float scale, const Tensor& table_gradient) override {
    to(OpGroup::kEmbedding).embed_backward(gradient, ids, scale, table_gradient);
  }

  void activate(const Pointwise& step, const Tensor& input, const Tensor& residual, const Tensor& output) override {
    to(OpGroup::kPointwise).activate(step, input, residual, output);
  }

  void activate_backward(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient,
                         const Tensor& input_gradient, const Tensor& bias_gradient) override {
    to(OpGroup::kPointwise).activate_backward(step, saved, output_gradient, input_gradient, bias_gradient);
  }

  void rotate(const Tensor& heads, const Rotation& rotation, Direction direction) override {
    to(OpGroup::kPointwise).rotate(heads, rotation, direction);
  }

  Tensor layer_norm(const Tensor& input, const NormWeights& weights, at::ScalarType type) override {
    return for_norm(input).layer_norm(input, weights, type);
  }

  void layer_norm_backward(const Tensor& input, const NormWeights& weights, const Tensor& output_gradient,
                           const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                           const Tensor& beta_gradient) override {
    for_norm(input).layer_norm_backward(input, weights, output_gradient, input_gradient, write, gamma_gradient,
                                        beta_gradient);
  }

  Tensor add_and_norm(const Pointwise& step, const Tensor& branch, const Tensor& residual, const Tensor& sum,
                      const NormWeights& weights) override {
    return for_norm(sum).add_and_norm(step, branch, residual, sum, weights);
  }

  void add_and_norm_backward(const Tensor& sum, const NormWeights& weights, const Tensor& output_gradient,
                             const Tensor& sum_gradient, Write write, const Tensor& gamma_gradient,
                             const Tensor& beta_gradient, const BranchGradient& branch) override {
    for_norm(sum).add_and_norm_backward(sum, weights, output_gradient, sum_gradient, write, gamma_gradient,
                                        beta_gradient, branch);
  }

  Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    return for_attention(input, layout).attention(input, layout);
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    for_attention(input, layout).attention_backward(input, layout, saved, context_gradient, gradients);
  }

  // Where the reference attends, the fast backend still rotates.
  Attended rotary_attention(const QueryKeyValue& input, const AttentionLayout& layout,
                            const Rotation& rotation) override {
    Backend& chosen = for_attention(input, layout);
    return &chosen == reference_.get() ? Backend::rotary_attention(input, layout, rotation)
                                       : chosen.rotary_attention(input, layout, rotation);
  }

  void rotary_attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, const Rotation& rotation,
                                 std::span<const Tensor> saved, const Tensor& context_gradient,
                                 const QueryKeyValue& gradients) override {
    Backend& chosen = for_attention(input, layout);
    if (&chosen == reference_.get())
      return Backend::rotary_attention_backward(input, layout, rotation, saved, context_gradient, gradients);
    chosen.rotary_attention_backward(input, layout, rotation, saved, context_gradient, gradients);
  }

  Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible, int64_t heads,
                          const AttentionScoring& scoring) override {
    Backend& fast = to(OpGroup::kDecoding);
    return (fast.supports_cached_attention(queries.size(1) / heads, scoring) ? fast : *reference_)
        .cached_attention(queries, cache, visible, heads, scoring);
  }

  void cross_entropy(const Tensor& logits, const Tensor& bias, const Tensor& labels, const LossOptions& options,
                     const Tensor& bias_gradient, const Tensor& loss_sum) override {
    to(OpGroup::kLoss).cross_entropy(logits, bias, labels, options, bias_gradient, loss_sum);
  }

  void paired_cross_entropy(const Tensor& logits, const Tensor& second_logits, const Tensor& bias, const Tensor& labels,
                            const LossOptions& options, const Tensor& bias_gradient, const Tensor& loss_sum) override {
    to(OpGroup::kLoss).paired_cross_entropy(logits, second_logits, bias, labels, options, bias_gradient, loss_sum);
  }

  void top_tokens(const Tensor& logits, const Tensor& bias, const RankedTokens& top) override {
    Backend& fast = to(OpGroup::kDecoding);
    (fast.supports_top_tokens(top.ids.size(1)) ? fast : *reference_).top_tokens(logits, bias, top);
  }

  bool try_top_listed_tokens(const Tensor& states, const Tensor& table, const Tensor& bias, const TokenLists& lists,
                             const RankedTokens& top) override {
    return to(OpGroup::kDecoding).try_top_listed_tokens(states, table, bias, lists, top);
  }

  void draw_tokens(const Tensor& logits, const Tensor& bias, const Draws& draws, const RankedTokens& top) override {
    Backend& fast = to(OpGroup::kDecoding);
    (fast.supports_top_tokens(top.ids.size(1)) ? fast : *reference_).draw_tokens(logits, bias, draws, top);
  }

  void advance_beams(const Hypotheses& last, const RankedTokens& top, const BeamOptions& options,
                     const Hypotheses& next) override {
    to(OpGroup::kDecoding).advance_beams(last, top, options, next);
  }

  void adam(std::span<const AdamBuffers> buffers, const AdamParams& params, const ClipOrSkip& clip) override {
    to(OpGroup::kOptimizer).adam(buffers, params, clip);
  }

  void compact_step(StepPart part, std::span<const CompactBuffers> buffers, const AdamParams& params,
                    const ClipOrSkip& clip) override {
    to(OpGroup::kOptimizer).compact_step(part, buffers, params, clip);
  }

  void muon(std::span<const MuonMatrix> matrices, const MuonParams& params, const ClipOrSkip& clip) override {
    to(OpGroup::kOptimizer).muon(matrices, params, clip);
  }

  void sum_of_squares(const Tensor& values, const Tensor& sum) override {
    to(OpGroup::kOptimizer).sum_of_squares(values, sum);
  }

 private:
  Backend& to(OpGroup group) const { return *routes_[static_cast<size_t>(group)]; }

  Backend& for_norm(const Tensor& input) const {
    Backend& fast = to(OpGroup::kNorm);
    return fast.supports_norm(input.size(1)) ? fast : *reference_;
  }

  Backend& for_attention(const QueryKeyValue& input, const AttentionLayout& layout) const {
    Backend& fast = to(OpGroup::kAttention);
    return fast.supports_attention(input.queries.size(1) / layout.heads, layout.scoring) ? fast : *reference_;
  }

  Routes routes_;
  std::shared_ptr<Backend> reference_;
};

}  // namespace

std::unique_ptr<Backend> make_dispatcher(Routes routes, std::shared_ptr<Backend> reference) {
  return std::make_unique<Dispatcher>(std::move(routes), std::move(reference));
}

}  // namespace nmt
