#include "backend/cuda/cublas.h"
#include "backend/cuda/cublas_backend.h"
#include "backend/cuda/launchers.h"
#include "backend/muon.h"
#include "backend/raw_views.h"
#include "backend/reference/reference_backend.h"
#include "backend/selection.h"
#include "runtime/cuda.h"

namespace nmt {
namespace {

namespace gpu = kernels::gpu;

gpu::PackedAttention attention_job(const QueryKeyValue& input, const AttentionLayout& layout, const Rotation& rotation,
                                   const Tensor& context, const Tensor& log_sums) {
  const int64_t depth = input.queries.size(1) / layout.heads;
  return {.queries = rows_from(input.queries),
          .keys = rows_from(input.keys),
          .values = rows_from(input.values),
          .context = rows_from(context),
          .log_sums = row_of(log_sums),
          .query_offsets = layout.device_query_offsets.data_ptr<int32_t>(),
          .key_offsets = layout.device_key_offsets.data_ptr<int32_t>(),
          .sentences = static_cast<int32_t>(layout.query_offsets.size() - 1),
          .most_tokens = std::max(layout.query_offsets.back(), layout.key_offsets.back()),
          .heads = static_cast<int32_t>(layout.heads),
          .depth = static_cast<int32_t>(depth),
          .causal = layout.causal,
          .dropout = layout.dropout.mask(),
          .scoring = raw_scoring(layout.scoring, depth),
          .rotation = {row_of(rotation.table), rotation.rows.defined() ? rotation.rows.data_ptr<int32_t>() : nullptr,
                       rotation.interleaved}};
}

kernels::LayerNorm norm_job(const Tensor& input, const NormWeights& weights, const Tensor& output) {
  return {row_of(input), row_of(weights.gamma), row_of(weights.beta), rows_from(output),
          input.size(0), input.size(1),         weights.epsilon};
}

gpu::Clipping clipping_job(const ClipOrSkip& clip) {
  return {clip.sum_of_squares.data_ptr<double>(), clip.unscale, clip.max_norm, ClipOrSkip::kLargestNorm};
}

std::vector<int32_t> halves_of(std::span<const uint64_t> keys) {
  std::vector<int32_t> halves(2 * keys.size());
  std::memcpy(halves.data(), keys.data(), keys.size_bytes());
  return halves;
}

class CudaBackend final : public ReferenceBackend {
 public:
  using ReferenceBackend::ReferenceBackend;

  std::string name() const override { return "fused CUDA kernels"; }

  bool supports_attention(int64_t depth, const AttentionScoring& /*scoring*/) const override {
    return gpu::can_attend(depth);
  }
  bool supports_cached_attention(int64_t depth, const AttentionScoring& /*scoring*/) const override {
    return depth <= gpu::kMostCachedDepth;
  }
  bool supports_norm(int64_t width) const override { return width <= gpu::kMostNormWidth; }
  // The kernel picks one class after another.
  bool supports_top_tokens(int64_t count) const override { return count <= 64; }

  void activate(const Pointwise& step, const Tensor& input, const Tensor& residual, const Tensor& output) override {
    run(gpu::activate, {{rows_from(input), row_of(step.bias), rows_from(residual), rows_from(output), input.size(0),
                         output.size(1), step.activation, step.dropout.mask(), 0, step.gated},
                        step.relu_mask.defined() ? step.relu_mask.data_ptr<uint8_t>() : nullptr});
  }

  void activate_backward(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient,
                         const Tensor& input_gradient, const Tensor& bias_gradient) override {
    if (!input_gradient.defined() && !bias_gradient.defined()) return;
    run(gpu::activate_backward, {rows_from(output_gradient), rows_from(saved), row_of(step.bias),
                                 rows_from(input_gradient), row_of(bias_gradient), output_gradient.size(0),
                                 output_gradient.size(1), step.activation, step.dropout.mask(), step.gated});
  }

  void widen(const StoredMatrix& matrix, const RowChoice& rows, float factor, const Tensor& output) override {
    run(gpu::widen, widen_job(matrix, rows, factor, output, 0, output.size(0)));
  }

  void rotate(const Tensor& heads, const Rotation& rotation, Direction direction) override {
    run(gpu::rotate, rotate_job(heads, rotation, direction, 0, heads.size(0)));
  }

  Tensor layer_norm(const Tensor& input, const NormWeights& weights, at::ScalarType type) override {
    Tensor output = input.new_empty(input.sizes(), type);
    run(gpu::add_and_norm, {norm_job(input, weights, output)});
    return output;
  }

  Tensor add_and_norm(const Pointwise& step, const Tensor& branch, const Tensor& residual, const Tensor& sum,
                      const NormWeights& weights) override {
    Tensor output = branch.new_empty(branch.sizes());
    run(gpu::add_and_norm,
        {norm_job(residual, weights, output), rows_from(branch), row_of(step.bias), step.dropout.mask(), row_of(sum)});
    return output;
  }

  void layer_norm_backward(const Tensor& input, const NormWeights& weights, const Tensor& output_gradient,
                           const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                           const Tensor& beta_gradient) override {
    add_and_norm_backward(input, weights, output_gradient, input_gradient, write, gamma_gradient, beta_gradient, {});
  }

  void add_and_norm_backward(const Tensor& sum, const NormWeights& weights, const Tensor& output_gradient,
                             const Tensor& sum_gradient, Write write, const Tensor& gamma_gradient,
                             const Tensor& beta_gradient, const BranchGradient& branch) override {
    const kernels::LayerNormBackward norm{row_of(sum),
                                          row_of(weights.gamma),
                                          rows_from(output_gradient),
                                          write == Write::kAdd ? row_of(sum_gradient) : nullptr,
                                          row_of(sum_gradient),
                                          row_of(gamma_gradient),
                                          row_of(beta_gradient),
                                          sum.size(0),
                                          sum.size(1),
                                          weights.epsilon,
                                          weights.beta.defined()};
    run(gpu::add_and_norm_backward, {norm, branch.dropout.mask(), rows_from(branch.values), row_of(branch.bias)});
  }

  Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    return rotary_attention(input, layout, {});
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    rotary_attention_backward(input, layout, {}, saved, context_gradient, gradients);
  }

  // These two serve both kinds: the rotation is optional here.
  Attended rotary_attention(const QueryKeyValue& input, const AttentionLayout& layout,
                            const Rotation& rotation) override {
    const Tensor context = input.queries.new_empty(input.queries.sizes());
    const Tensor log_sums = context.new_empty({context.size(0), layout.heads}, at::kFloat);
    run(gpu::attention, attention_job(input, layout, rotation, context, log_sums));
    return {context, {context, log_sums}};
  }

  void rotary_attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, const Rotation& rotation,
                                 std::span<const Tensor> saved, const Tensor& context_gradient,
                                 const QueryKeyValue& gradients) override {
    gpu::PackedAttention job = attention_job(input, layout, rotation, saved[0], saved[1]);
    job.gradients = {rows_from(context_gradient),
                     rows_from(gradients.queries),
                     rows_from(gradients.keys),
                     rows_from(gradients.values),
                     row_of(layout.scoring.relative.key_gradients),
                     row_of(layout.scoring.relative.value_gradients),
                     row_of(layout.scoring.bias.table_gradient)};
    job.query_bias_gradient = row_of(layout.bias_gradients.queries);
    job.key_bias_gradient = row_of(layout.bias_gradients.keys);
    job.value_bias_gradient = row_of(layout.bias_gradients.values);
    run(gpu::attention_backward, job);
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
    paired_cross_entropy(logits, {}, bias, labels, options, bias_gradient, loss_sum);
  }

  // Serves both: the second logits are optional here.
  void paired_cross_entropy(const Tensor& logits, const Tensor& second_logits, const Tensor& bias, const Tensor& labels,
                            const LossOptions& options, const Tensor& bias_gradient, const Tensor& loss_sum) override {
    const Tensor scratch = bias.new_empty({logits.size(0) * (second_logits.defined() ? 4 : 1)});
    const kernels::CrossEntropy job{rows_from(logits),
                                    row_of(bias),
                                    labels.data_ptr<int32_t>(),
                                    row_of(bias_gradient),
                                    loss_sum.data_ptr<double>(),
                                    logits.size(0),
                                    bias.numel(),
                                    static_cast<float>(options.smoothing),
                                    static_cast<float>(options.gradient_scale),
                                    row_of(scratch)};
    if (!second_logits.defined()) return run(gpu::cross_entropy, job);
    run(gpu::paired_cross_entropy, {job, rows_from(second_logits), static_cast<float>(options.consistency)});
  }

  void top_tokens(const Tensor& logits, const Tensor& bias, const RankedTokens& top) override {
    draw_tokens(logits, bias, {}, top);
  }

  void draw_tokens(const Tensor& logits, const Tensor& bias, const Draws& draws, const RankedTokens& top) override {
    const Tensor keys = draws.keys.empty() ? Tensor() : upload(halves_of(draws.keys), logits.device());
    run(gpu::top_classes,
        {rows_from(logits), row_of(bias), top.ids.data_ptr<int32_t>(), row_of(top.log_probabilities), logits.size(0),
         bias.numel(), top.ids.size(1), keys.defined() ? static_cast<const uint64_t*>(keys.data_ptr()) : nullptr,
         static_cast<float>(draws.temperature)});
  }

  void advance_beams(const Hypotheses& last, const RankedTokens& top, const BeamOptions& options,
                     const Hypotheses& next) override {
    const auto integers = [](const Tensor& tensor) { return tensor.data_ptr<int32_t>(); };
    const auto for_each_sentence = [&](const Tensor& tensor) {
      return static_cast<int32_t>(tensor.numel() / options.sentences);
    };
    run(gpu::advance_beams, {.ids = integers(top.ids),
                             .log_probabilities = row_of(top.log_probabilities),
                             .last_scores = row_of(last.scores),
                             .last_prefixes = integers(last.prefixes.rows),
                             .parents = integers(next.parents),
                             .tokens = integers(next.tokens),
                             .scores = row_of(next.scores),
                             .prefixes = integers(next.prefixes.rows),
                             .lengths = integers(next.prefixes.counts),
                             .sentences = static_cast<int32_t>(options.sentences),
                             .candidates = for_each_sentence(top.ids),
                             .width = for_each_sentence(next.scores),
                             .in_row = static_cast<int32_t>(top.ids.size(1)),
                             .last_length = static_cast<int32_t>(last.prefixes.rows.size(1)),
                             .first_word = options.first_word,
                             .first_cache_row = options.first_cache_row});
  }

  void adam(std::span<const AdamBuffers> buffers, const AdamParams& params, const ClipOrSkip& clip) override {
    std::vector<gpu::AdamSegment> segments;
    for (const AdamBuffers& one : buffers) {
      segments.push_back({row_of(one.weights), row_of(one.gradients), row_of(one.first_moments),
                          row_of(one.second_moments), rows_from(one.copy.defined() ? one.copy.unsqueeze(0) : Tensor()),
                          row_of(one.average), one.weights.numel()});
    }
    const gpu::ClippedAdam job{params.settings(), clipping_job(clip), static_cast<float>(params.average_share)};
    cuda::launch_on_current_stream(
        [&](gpu::Stream stream) { gpu::adam(job, segments.data(), std::ssize(segments), stream); });
  }

  void compact_step(StepPart part, std::span<const CompactBuffers> buffers, const AdamParams& params,
                    const ClipOrSkip& clip) override {
    std::vector<kernels::CompactSegment> segments;
    std::ranges::transform(buffers, std::back_inserter(segments), compact_segment);
    const gpu::ClippedAdam job{params.settings(), clipping_job(clip)};
    cuda::launch_on_current_stream(
        [&](gpu::Stream stream) { gpu::compact_step(part, job, segments.data(), std::ssize(segments), stream); });
  }

  void muon(std::span<const MuonMatrix> matrices, const MuonParams& params, const ClipOrSkip& clip) override {
    for (const auto& batch : muon::batches(matrices, params, /*with_wide=*/false, gpu::MuonBatch::kMostMatrices)) {
      muon::Scratch scratch(params.workspace.flatten(), std::ssize(batch), batch[0].gradients, params.type, false);
      gpu::MuonBatch job{
          .clipping = clipping_job(clip),
          .momentum = static_cast<float>(params.momentum),
          .smallest_norm = muon::kSmallestNorm,
          .weight_factor = static_cast<float>(1 - params.learning_rate * params.weight_decay),
          .step_size = static_cast<float>((batch[0].weights.defined() ? params.learning_rate : 1) *
                                          muon::update_scale(batch[0].gradients)),
          .directions = rows_from(scratch.current.flatten(1)),
          .block_squares = static_cast<float*>(scratch.next.data_ptr()),  // It is free until the first GEMM.
          .count = std::ssize(batch)};
      for (size_t i = 0; i < batch.size(); ++i)
        job.matrices[i] = {row_of(batch[i].weights), row_of(batch[i].gradients), row_of(batch[i].momentum)};
      run(gpu::muon_directions, job);
      muon::orthogonalize(scratch, cublas::batched_gemm);
      job.directions = rows_from(scratch.current.flatten(1));
      run(gpu::muon_update, job);
    }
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

}  // namespace

std::vector<FastBackend> cuda_backends(const BackendUse& use) {
  return {{make_cublas_backend(use.device), {OpGroup::kGemm, OpGroup::kRelu}},
          {std::make_shared<CudaBackend>(use.device),
           {OpGroup::kPointwise, OpGroup::kNorm, OpGroup::kAttention, OpGroup::kLoss, OpGroup::kDecoding,
            OpGroup::kOptimizer}}};
}

}  // namespace nmt
