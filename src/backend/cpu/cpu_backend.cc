
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "backend/cpu/gemm.h"
#include "backend/cpu/listed_tokens.h"
#include "backend/cpu/partition.h"
#include "backend/muon.h"
#include "backend/raw_views.h"
#include "base/units.h"

// Spreads the kernels over the threads. Sums are made per part and added in order, so results repeat bit for bit.
namespace nmt {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const kernels::KernelSet& kernels) : kernels_(kernels) {}

  std::string name() const override { return fmt::format("{} kernels", kernels_.name); }

  // The kernel's cost grows with the square of the count.
  bool supports_top_tokens(int64_t count) const override { return count <= 128; }

  bool fuses_epilogue(const Pointwise& /*step*/, bool /*has_residual*/) const override { return true; }

  void gemm(const Tensor& left, const Tensor& right, const Tensor& result, Write write) override {
    cpu_gemm(kernels_, left, right, {}, write == Write::kAdd ? result : Tensor(), result,
             sums_in_float16(result.scalar_type()));
  }

  bool try_fused_linear(const Tensor& input, const Tensor& weight, const Pointwise& step, const Tensor& residual,
                        const Tensor& output) override {
    cpu_gemm(kernels_, input, weight.t(), step, residual, output, sums_in_float16(input.scalar_type()));
    return true;
  }

  void widen(const StoredMatrix& matrix, const RowChoice& rows, float factor, const Tensor& output) override {
    Partition(output).run([&](int64_t, int64_t first, int64_t count) {
      kernels_.widen(widen_job(matrix, rows, factor, output, first, count));
    });
  }

  Tensor embed(const Tensor& table, const Tensor& ids, float scale, const Tensor& position_table,
               const Tensor& positions) override {
    Tensor output = table.new_empty({ids.size(0), table.size(1)});
    const int32_t* id = ids.data_ptr<int32_t>();
    const int32_t* position = positions.data_ptr<int32_t>();
    Partition(output).run([&](int64_t, int64_t first, int64_t rows) {
      for (int64_t row = first; row < first + rows; ++row) {
        add_scaled(row_of(position_table, position[row]), row_of(table, id[row]), scale, row_of(output, row),
                   table.size(1));
      }
    });
    return output;
  }

  void embed_backward(const Tensor& gradient, const Tensor& ids, float scale, const Tensor& table_gradient) override {
    const int32_t* id = ids.data_ptr<int32_t>();
    const Partition parts(gradient);
    parts.run([&](int64_t part, int64_t, int64_t) {
      for (int64_t row = 0; row < gradient.size(0); ++row) {
        if (id[row] % parts.count() != part) continue;  // Each table row has one owner.
        float* sum = row_of(table_gradient, id[row]);
        add_scaled(sum, row_of(gradient, row), scale, sum, gradient.size(1));
      }
    });
  }

  void activate(const Pointwise& step, const Tensor& input, const Tensor& residual, const Tensor& output) override {
    Partition(input).run([&](int64_t, int64_t first, int64_t rows) {
      kernels_.activate({rows_from(input, first), row_of(step.bias), rows_from(residual, first),
                         rows_from(output, first), rows, output.size(1), step.activation, step.dropout.mask(first), 0,
                         step.gated});
    });
  }

  void activate_backward(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient,
                         const Tensor& input_gradient, const Tensor& bias_gradient) override {
    if (!input_gradient.defined() && !bias_gradient.defined()) return;
    const Partition parts(output_gradient);
    const Tensor bias_sums = part_sums(parts, bias_gradient);
    parts.run([&](int64_t part, int64_t first, int64_t rows) {
      kernels_.activate_backward({rows_from(output_gradient, first), rows_from(saved, first), row_of(step.bias),
                                  rows_from(input_gradient, first), row_of(bias_sums, part), rows,
                                  output_gradient.size(1), step.activation, step.dropout.mask(first), step.gated});
    });
    add_rows(bias_sums, 0, bias_gradient);
  }

  void rotate(const Tensor& heads, const Rotation& rotation, Direction direction) override {
    Partition(heads).run([&](int64_t, int64_t first, int64_t rows) {
      kernels_.rotate(rotate_job(heads, rotation, direction, first, rows));
    });
  }

  Tensor layer_norm(const Tensor& input, const NormWeights& weights, at::ScalarType type) override {
    Tensor output = input.new_empty(input.sizes(), type);
    Partition(input).run([&](int64_t, int64_t first, int64_t rows) {
      kernels_.layer_norm({row_of(input, first), row_of(weights.gamma), row_of(weights.beta), rows_from(output, first),
                           rows, input.size(1), weights.epsilon});
    });
    return output;
  }

  void layer_norm_backward(const Tensor& input, const NormWeights& weights, const Tensor& output_gradient,
                           const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                           const Tensor& beta_gradient) override {
    const Partition parts(input);
    const int64_t width = input.size(1);
    const Tensor sums = at::zeros({parts.count(), 2 * width}, at::kFloat);
    parts.run([&](int64_t part, int64_t first, int64_t rows) {
      float* result = row_of(input_gradient, first);
      kernels_.layer_norm_backward({row_of(input, first), row_of(weights.gamma), rows_from(output_gradient, first),
                                    write == Write::kAdd ? result : nullptr, result, row_of(sums, part),
                                    row_of(sums, part) + width, rows, width, weights.epsilon, weights.beta.defined()});
    });
    add_rows(sums, 0, gamma_gradient);
    add_rows(sums, width, beta_gradient);
  }

  Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    const Tensor context = input.queries.new_empty(input.queries.sizes());
    for_each_sentence(attention_parts(input, layout), input, layout,
                      [&](int64_t, const kernels::Attention& job, int64_t query, int64_t) {
                        kernels_.attention(job, rows_from(context, query));
                      });
    return {context};
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> /*saved*/,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    const Partition parts = attention_parts(input, layout);
    const std::array tables = {layout.scoring.relative.key_gradients, layout.scoring.relative.value_gradients,
                               layout.scoring.bias.table_gradient};
    const std::array sums = {part_sums(parts, tables[0]), part_sums(parts, tables[1]), part_sums(parts, tables[2])};
    for_each_sentence(
        parts, input, layout, [&](int64_t part, const kernels::Attention& job, int64_t query, int64_t key) {
          kernels_.attention_backward(job, {rows_from(context_gradient, query), rows_from(gradients.queries, query),
                                            rows_from(gradients.keys, key), rows_from(gradients.values, key),
                                            row_of(sums[0], part), row_of(sums[1], part), row_of(sums[2], part)});
        });
    for (size_t i = 0; i < tables.size(); ++i) add_rows(sums[i], 0, tables[i]);
    add_bias_gradients(gradients, layout.bias_gradients);
  }

  Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible, int64_t heads,
                          const AttentionScoring& scoring) override {
    const int64_t depth = queries.size(1) / heads;
    const int64_t longest = visible.rows.size(1);
    const int32_t* cache_rows = visible.rows.data_ptr<int32_t>();
    const int32_t* counts = visible.counts.data_ptr<int32_t>();
    const Partition parts(queries.size(0), queries.size(1) * longest);
    const Tensor scratch =
        at::empty({parts.count(), kernels::kHeadsAtOnce * (longest + 2 * kernels::kMaxLanes)}, at::kFloat);
    Tensor context = queries.new_empty(queries.sizes());
    parts.run([&](int64_t part, int64_t first, int64_t rows) {
      kernels_.cached_attention({rows_from(queries, first), rows_from(cache), cache_rows + first * longest,
                                 counts + first, rows_from(context, first), rows, longest, heads, depth,
                                 raw_scoring(scoring, depth), row_of(scratch, part)});
    });
    return context;
  }

  void cross_entropy(const Tensor& logits, const Tensor& bias, const Tensor& labels, const LossOptions& options,
                     const Tensor& bias_gradient, const Tensor& loss_sum) override {
    paired_cross_entropy(logits, {}, bias, labels, options, bias_gradient, loss_sum);
  }

  // Serves both: the second logits are optional here.
  void paired_cross_entropy(const Tensor& logits, const Tensor& second_logits, const Tensor& bias, const Tensor& labels,
                            const LossOptions& options, const Tensor& bias_gradient, const Tensor& loss_sum) override {
    const Partition parts(logits);
    const Tensor bias_sums = part_sums(parts, bias_gradient);
    const Tensor scratch = bias.new_empty({parts.count(), bias.numel() * (second_logits.defined() ? 2 : 1)});
    std::vector<double> losses(parts.count());
    parts.run([&](int64_t part, int64_t first, int64_t rows) {
      const kernels::CrossEntropy job{rows_from(logits, first),
                                      row_of(bias),
                                      labels.data_ptr<int32_t>() + first,
                                      row_of(bias_sums, part),
                                      &losses[part],
                                      rows,
                                      bias.numel(),
                                      static_cast<float>(options.smoothing),
                                      static_cast<float>(options.gradient_scale),
                                      row_of(scratch, part)};
      if (!second_logits.defined()) return kernels_.cross_entropy(job);
      kernels_.paired_cross_entropy({job, rows_from(second_logits, first), static_cast<float>(options.consistency)});
    });
    add_rows(bias_sums, 0, bias_gradient);
    *loss_sum.data_ptr<double>() += std::accumulate(losses.begin(), losses.end(), 0.0);
  }

  void top_tokens(const Tensor& logits, const Tensor& bias, const RankedTokens& top) override {
    const int64_t count = top.ids.size(1);
    Partition(logits).run([&](int64_t, int64_t first, int64_t rows) {
      for (int64_t row = first; row < first + rows; ++row) {
        kernels_.top_log_probabilities({row_of(logits, row), row_of(bias), row_of(top.log_probabilities, row),
                                        top.ids.data_ptr<int32_t>() + row * count, bias.numel(), count});
      }
    });
  }

  bool try_top_listed_tokens(const Tensor& states, const Tensor& table, const Tensor& bias, const TokenLists& lists,
                             const RankedTokens& top) override {
    return supports_top_tokens(top.ids.size(1)) && top_listed_tokens(kernels_, states, table, bias, lists, top);
  }

  // These two mostly save waiting for a GPU, so the CPU has no kernels for them.
  void draw_tokens(const Tensor& logits, const Tensor& bias, const Draws& draws, const RankedTokens& top) override {
    make_reference_backend(at::kCPU)->draw_tokens(logits, bias, draws, top);
  }

  void advance_beams(const Hypotheses& last, const RankedTokens& top, const BeamOptions& options,
                     const Hypotheses& next) override {
    make_reference_backend(at::kCPU)->advance_beams(last, top, options, next);
  }

  void adam(std::span<const AdamBuffers> buffers, const AdamParams& params, const ClipOrSkip& clip) override {
    const double sum = *clip.sum_of_squares.data_ptr<double>();
    kernels::AdamStep shared = params.settings();
    shared.gradient_scale = static_cast<float>(clip.gradient_scale(sum));
    for (const AdamBuffers& each : buffers) {
      if (clip.skips(sum)) {
        if (each.gradients.defined()) each.gradients.zero_();
        continue;
      }
      Partition(each.weights.numel(), 1).run([&](int64_t, int64_t first, int64_t count) {
        kernels::AdamStep job = shared;
        job.weights = row_of(each.weights, first);
        job.gradients = row_of(each.gradients, first);
        job.first_moments = row_of(each.first_moments, first);
        job.second_moments = row_of(each.second_moments, first);
        job.count = count;
        if (job.gradients != nullptr) kernels_.adam(job);
      });
      if (each.copy.defined()) each.copy.copy_(each.weights);
      if (each.average.defined()) each.average.lerp_(each.weights, params.average_share);
    }
  }

  void compact_step(StepPart part, std::span<const CompactBuffers> buffers, const AdamParams& params,
                    const ClipOrSkip& clip) override {
    const double sum = *clip.sum_of_squares.data_ptr<double>();
    kernels::AdamStep settings = params.settings();
    settings.gradient_scale = static_cast<float>(clip.gradient_scale(sum));
    for (const CompactBuffers& each : buffers) {
      if (clip.skips(sum)) {
        each.gradients.zero_();
        continue;
      }
      const kernels::CompactSegment segment = compact_segment(each);
      Partition(divide_rounding_up(segment.count, kMomentBlock), kMomentBlock)
          .run([&](int64_t, int64_t first, int64_t blocks) {
            kernels_.compact_step({part, settings, segment, first, blocks});
          });
    }
  }

  void muon(std::span<const MuonMatrix> matrices, const MuonParams& params, const ClipOrSkip& clip) override {
    muon::step_on_cpu(kernels_, matrices, params, clip);
  }

  void sum_of_squares(const Tensor& values, const Tensor& sum) override {
    const Partition parts(values.numel(), 1);
    std::vector<double> sums(parts.count());
    parts.run([&](int64_t part, int64_t first, int64_t count) {
      sums[part] = kernels_.sum_of_squares(row_of(values, first), count);
    });
    *sum.data_ptr<double>() = std::accumulate(sums.begin(), sums.end(), 0.0);
  }

 private:
  void add_scaled(float* addend, float* input, float scale, float* output, int64_t count) const {
    kernels_.combine({{addend}, 1, {input}, scale, {output}, 1, count});
  }

  static Tensor part_sums(const Partition& parts, const Tensor& total) {
    return total.defined() ? at::zeros({parts.count(), total.numel()}, at::kFloat) : Tensor();
  }

  void add_rows(const Tensor& sums, int64_t first_column, const Tensor& total) const {
    for (int64_t part = 0; total.defined() && part < sums.size(0); ++part) {
      add_scaled(row_of(total), row_of(sums, part) + first_column, 1, row_of(total), total.numel());
    }
  }

  static int64_t most_keys(const AttentionLayout& layout) {
    int64_t longest = 0;
    for (size_t i = 1; i < layout.key_offsets.size(); ++i)
      longest = std::max<int64_t>(longest, layout.key_offsets[i] - layout.key_offsets[i - 1]);
    return longest;
  }

  static Partition attention_parts(const QueryKeyValue& input, const AttentionLayout& layout) {
    return {input.queries.size(0), input.queries.size(1) * most_keys(layout)};
  }

  // Calls body(part, job, first_query, first_key). A thread takes the sentences that start in its rows, which are in
  // its cache.
  template <typename Body>
  static void for_each_sentence(const Partition& parts, const QueryKeyValue& input, const AttentionLayout& layout,
                                const Body& body) {
    const int64_t depth = input.queries.size(1) / layout.heads;
    const int64_t longest = most_keys(layout);
    const kernels::Scoring scoring = raw_scoring(layout.scoring, depth);
    const Tensor scratch =
        at::empty({parts.count(), 4 * (longest + kernels::kMaxLanes) * (depth + 2 * kernels::kMaxLanes)}, at::kFloat);
    const auto sentence_at = [&](int64_t row) {
      return std::ranges::lower_bound(layout.query_offsets, row) - layout.query_offsets.begin();
    };
    parts.run([&](int64_t part, int64_t first, int64_t rows) {
      for (int64_t i = sentence_at(first), end = sentence_at(first + rows); i < end; ++i) {
        const int64_t query = layout.query_offsets[i];
        const int64_t key = layout.key_offsets[i];
        body(part,
             {rows_from(input.queries, query), rows_from(input.keys, key), rows_from(input.values, key),
              layout.query_offsets[i + 1] - query, layout.key_offsets[i + 1] - key, layout.heads, depth, layout.causal,
              layout.dropout.mask(query), scoring, row_of(scratch, part)},
             query, key);
      }
    });
  }

  const kernels::KernelSet& kernels_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const kernels::KernelSet& kernels) {
  return std::make_unique<CpuBackend>(kernels);
}

}  // namespace nmt
