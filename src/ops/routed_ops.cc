#include "ops/routed_ops.h"

#include <fmt/ranges.h>

namespace nmt {
namespace {

class RoutedOps final : public Ops {
 public:
  explicit RoutedOps(Routes routes) : routes_(std::move(routes)) {}

  std::string name() const override {
    std::vector<std::string> names;
    for (const auto& ops : routes_) {
      if (std::ranges::count(names, ops->name()) == 0) names.push_back(ops->name());
    }
    return fmt::format("{}", fmt::join(names, ", "));
  }

  bool charges_per_sentence() const override { return to(OpsPath::kAttention).charges_per_sentence(); }

  // Only a form that serves both halves can fuse them.
  void linear(const Tensor& input, const Tensor& weight, const Pointwise& step, const Tensor& residual,
              const Tensor& output) override {
    if (&to(OpsPath::kProducts) == &to(OpsPath::kPointwise)) {
      to(OpsPath::kProducts).linear(input, weight, step, residual, output);
    } else {
      Ops::linear(input, weight, step, residual, output);
    }
  }

  void multiply(const Tensor& left, const Tensor& right, const Tensor& result, Write write) override {
    to(OpsPath::kProducts).multiply(left, right, result, write);
  }

  Tensor embed(const Tensor& table, const Tensor& ids, float scale, const Tensor& position_table,
               const Tensor& positions) override {
    return to(OpsPath::kEmbedding).embed(table, ids, scale, position_table, positions);
  }

  void embed_backward(const Tensor& gradient, const Tensor& ids, float scale, const Tensor& table_gradient) override {
    to(OpsPath::kEmbedding).embed_backward(gradient, ids, scale, table_gradient);
  }

  void activate(const Pointwise& step, const Tensor& input, const Tensor& residual, const Tensor& output) override {
    to(OpsPath::kPointwise).activate(step, input, residual, output);
  }

  void activate_backward(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient,
                         const Tensor& input_gradient, const Tensor& bias_gradient) override {
    to(OpsPath::kPointwise).activate_backward(step, saved, output_gradient, input_gradient, bias_gradient);
  }

  Tensor layer_norm(const Tensor& input, const Tensor& gamma, const Tensor& beta, at::ScalarType type) override {
    return to(OpsPath::kNorm).layer_norm(input, gamma, beta, type);
  }

  void layer_norm_backward(const Tensor& input, const Tensor& gamma, const Tensor& output_gradient,
                           const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                           const Tensor& beta_gradient) override {
    to(OpsPath::kNorm)
        .layer_norm_backward(input, gamma, output_gradient, input_gradient, write, gamma_gradient, beta_gradient);
  }

  Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    return to(OpsPath::kAttention).attention(input, layout);
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    to(OpsPath::kAttention).attention_backward(input, layout, saved, context_gradient, gradients);
  }

  Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible,
                          int64_t heads) override {
    return to(OpsPath::kDecoding).cached_attention(queries, cache, visible, heads);
  }

  void cross_entropy(const Tensor& logits, const Tensor& bias, const Tensor& labels, const LossOptions& options,
                     const Tensor& bias_gradient, const Tensor& loss_sum) override {
    to(OpsPath::kLoss).cross_entropy(logits, bias, labels, options, bias_gradient, loss_sum);
  }

  TopTokens top_tokens(const Tensor& logits, const Tensor& bias, int64_t count) override {
    return to(OpsPath::kDecoding).top_tokens(logits, bias, count);
  }

  void adam(std::span<const AdamBuffers> buffers, const AdamFactors& factors, const StepGate& gate) override {
    to(OpsPath::kOptimizer).adam(buffers, factors, gate);
  }

  void muon(std::span<const MuonMatrix> matrices, const MuonFactors& factors, const StepGate& gate) override {
    to(OpsPath::kOptimizer).muon(matrices, factors, gate);
  }

  void sum_of_squares(const Tensor& values, const Tensor& sum) override {
    to(OpsPath::kOptimizer).sum_of_squares(values, sum);
  }

 private:
  Ops& to(OpsPath path) const { return *routes_[static_cast<size_t>(path)]; }

  Routes routes_;
};

}  // namespace

std::unique_ptr<Ops> make_routed_ops(Routes routes) { return std::make_unique<RoutedOps>(std::move(routes)); }

}  // namespace nmt
