#include "backend/cuda/fused_attention.h"
#include "backend/cuda/launchers.h"
#include "backend/raw_views.h"
#include "backend/reference/reference_backend.h"
#include "backend/selection.h"
#include "runtime/cuda.h"

namespace nmt {
namespace {

namespace gpu = kernels::gpu;

class CudaBackend final : public ReferenceBackend {
 public:
  using ReferenceBackend::ReferenceBackend;

  std::string name() const override { return "fused CUDA kernels"; }

  bool supports_cached_attention(int64_t depth, const AttentionScoring& scoring) const override {
    return depth <= gpu::kMostCachedDepth && !scoring.depends_on_distance();
  }

  void activate(const Pointwise& step, const Tensor& input, const Tensor& residual, const Tensor& output) override {
    run(gpu::activate, {rows_from(input), row_of(step.bias), rows_from(residual), rows_from(output), input.size(0),
                        output.size(1), step.activation, step.dropout.mask(), 0, step.gated});
  }

  void activate_backward(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient,
                         const Tensor& input_gradient, const Tensor& bias_gradient) override {
    if (!input_gradient.defined() && !bias_gradient.defined()) return;
    run(gpu::activate_backward, {rows_from(output_gradient), rows_from(saved), row_of(step.bias),
                                 rows_from(input_gradient), row_of(bias_gradient), output_gradient.size(0),
                                 output_gradient.size(1), step.activation, step.dropout.mask(), step.gated});
  }

  void rotate(const Tensor& heads, const Rotation& rotation, Direction direction) override {
    run(gpu::rotate, rotate_job(heads, rotation, direction, 0, heads.size(0)));
  }

  Tensor layer_norm(const Tensor& input, const NormWeights& weights, at::ScalarType type) override {
    Tensor output = input.new_empty(input.sizes(), type);
    run(gpu::layer_norm, {row_of(input), row_of(weights.gamma), row_of(weights.beta), rows_from(output), input.size(0),
                          input.size(1), weights.epsilon});
    return output;
  }

  void layer_norm_backward(const Tensor& input, const NormWeights& weights, const Tensor& output_gradient,
                           const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                           const Tensor& beta_gradient) override {
    run(gpu::layer_norm_backward,
        {row_of(input), row_of(weights.gamma), rows_from(output_gradient),
         write == Write::kAdd ? row_of(input_gradient) : nullptr, row_of(input_gradient), row_of(gamma_gradient),
         row_of(beta_gradient), input.size(0), input.size(1), weights.epsilon, weights.beta.defined()});
  }

  Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible, int64_t heads,
                          const AttentionScoring& scoring) override {
    const int64_t depth = queries.size(1) / heads;
    Tensor context = queries.new_empty(queries.sizes());
    run(gpu::cached_attention,
        {rows_from(queries), rows_from(cache), visible.rows.data_ptr<int32_t>(), visible.counts.data_ptr<int32_t>(),
         rows_from(context), queries.size(0), visible.rows.size(1), heads, depth, raw_scoring(scoring, depth)});
    return context;
  }

  void cross_entropy(const Tensor& logits, const Tensor& bias, const Tensor& labels, const LossOptions& options,
                     const Tensor& bias_gradient, const Tensor& loss_sum) override {
    run(gpu::cross_entropy, {rows_from(logits), row_of(bias), labels.data_ptr<int32_t>(), row_of(bias_gradient),
                             loss_sum.data_ptr<double>(), logits.size(0), bias.numel(),
                             static_cast<float>(options.smoothing), static_cast<float>(options.gradient_scale)});
  }

  void sum_of_squares(const Tensor& values, const Tensor& sum) override {
    sum.zero_();
    cuda::launch_on_current_stream(
        [&](gpu::Stream stream) { gpu::add_squares(row_of(values), values.numel(), sum.data_ptr<double>(), stream); });
  }

 private:
  template <typename Job>
  static void run(void (*kernel)(const Job&, gpu::Stream), const std::type_identity_t<Job>& job) {
    cuda::launch_on_current_stream([&](gpu::Stream stream) { kernel(job, stream); });
  }
};

// 16-bit operands, summed in float32 into a result of either type: weight gradients are added in place, and can't
// overflow.
class CublasBackend final : public ReferenceBackend {
 public:
  using ReferenceBackend::ReferenceBackend;

  std::string name() const override { return "cuBLAS"; }

  void gemm(const Tensor& left, const Tensor& right, const Tensor& result, Write write) override {
    if (left.scalar_type() == at::kFloat) {
      result.addmm_(left, right, /*beta=*/write == Write::kAdd ? 1 : 0);
      return;
    }
    const StoredOperand a(left, 0, 0);
    const StoredOperand b(right, 0, 0);
    cuda::gemm({left, a.matrix.stride, a.transposed}, {right, b.matrix.stride, b.transposed}, result,
               write == Write::kAdd);
  }
};

}  // namespace

std::vector<FastBackend> cuda_backends(const BackendUse& use) {
  std::vector<FastBackend> candidates = {
      {std::make_shared<CublasBackend>(use.device), {OpGroup::kGemm}},
      {std::make_shared<CudaBackend>(use.device),
       {OpGroup::kPointwise, OpGroup::kNorm, OpGroup::kLoss, OpGroup::kDecoding, OpGroup::kOptimizer}}};
  int64_t deepest = 0;  // Of those that can be fused at all.
  for (const int64_t depth : use.head_depths) deepest = can_fuse_attention(depth, {}) ? depth : deepest;
  for (const auto kernel : fused_attention_for(cuda::capability_of(use.device.index()), use.type, deepest))
    candidates.push_back({make_fused_attention(kernel, use.device), {OpGroup::kAttention}});
  return candidates;
}

}  // namespace nmt
