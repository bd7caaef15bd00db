#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "ops/cpu_product.h"
#include "ops/ops.h"

// Spreads the kernels over the threads. Sums are made per part and added in order, so results repeat bit for bit.
namespace nmt {
namespace {

constexpr int64_t kElementsWorthAThread = 8192;

// `rows` rows of `width` elements, cut into one part for each thread that is worth waking.
class Parts {
 public:
  Parts(int64_t rows, int64_t width)
      : rows_(rows),
        count_(std::clamp<int64_t>(std::min(rows, rows * width / kElementsWorthAThread), 1, at::get_num_threads())) {}
  explicit Parts(const Tensor& matrix) : Parts(matrix.size(0), matrix.size(1)) {}

  int64_t count() const { return count_; }

  // Calls body(part, first_row, row_count).
  template <typename Body>
  void run(const Body& body) const {
    at::parallel_for(0, count_, 1, [&](int64_t first, int64_t end) {
      for (int64_t part = first; part < end; ++part) {
        const int64_t row = rows_ * part / count_;
        body(part, row, rows_ * (part + 1) / count_ - row);
      }
    });
  }

 private:
  int64_t rows_;
  int64_t count_;
};

// The start of a row; null for an undefined tensor.
float* row_of(const Tensor& tensor, int64_t row = 0) {
  return tensor.defined() ? tensor.data_ptr<float>() + row * tensor.stride(0) : nullptr;
}

class CpuOps final : public Ops {
 public:
  explicit CpuOps(const kernels::KernelSet& kernels) : kernels_(kernels) {}

  std::string name() const override {
    return fmt::format("{} kernels, products by {}", kernels_.name, cpu_product_library());
  }

  void multiply(const Tensor& left, const Tensor& right, const Tensor& result, Write write) override {
    cpu_multiply(left, right, result, write);
  }

  Tensor embed(const Tensor& table, const Tensor& ids, float scale, const Tensor& position_table,
               const Tensor& positions) override {
    Tensor output = table.new_empty({ids.size(0), table.size(1)});
    const int32_t* id = ids.data_ptr<int32_t>();
    const int32_t* position = positions.data_ptr<int32_t>();
    Parts(output).run([&](int64_t, int64_t first, int64_t rows) {
      for (int64_t row = first; row < first + rows; ++row) {
        kernels_.add_scaled(row_of(position_table, position[row]), row_of(table, id[row]), scale, row_of(output, row),
                            table.size(1));
      }
    });
    return output;
  }

  void embed_backward(const Tensor& gradient, const Tensor& ids, float scale, const Tensor& table_gradient) override {
    const int32_t* id = ids.data_ptr<int32_t>();
    const Parts parts(gradient);
    parts.run([&](int64_t part, int64_t, int64_t) {
      for (int64_t row = 0; row < gradient.size(0); ++row) {
        if (id[row] % parts.count() != part) continue;  // Each table row has one owner.
        float* sum = row_of(table_gradient, id[row]);
        kernels_.add_scaled(sum, row_of(gradient, row), scale, sum, gradient.size(1));
      }
    });
  }

  void activate(const Pointwise& step, const Tensor& input, const Tensor& residual, const Tensor& output) override {
    Parts(input).run([&](int64_t, int64_t first, int64_t rows) {
      kernels_.activate({row_of(input, first), row_of(step.bias), row_of(residual, first), row_of(output, first), rows,
                         input.size(1), step.activation, step.dropout.mask(first)});
    });
  }

  void activate_backward(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient,
                         const Tensor& input_gradient, const Tensor& bias_gradient) override {
    if (!input_gradient.defined() && !bias_gradient.defined()) return;
    const Parts parts(output_gradient);
    const Tensor bias_sums = part_sums(parts, bias_gradient);
    parts.run([&](int64_t part, int64_t first, int64_t rows) {
      kernels_.activate_backward({row_of(output_gradient, first), row_of(saved, first), row_of(step.bias),
                                  row_of(input_gradient, first), row_of(bias_sums, part), rows, output_gradient.size(1),
                                  step.activation, step.dropout.mask(first)});
    });
    add_rows(bias_sums, 0, bias_gradient);
  }

  Tensor layer_norm(const Tensor& input, const Tensor& gamma, const Tensor& beta) override {
    Tensor output = input.new_empty(input.sizes());
    Parts(input).run([&](int64_t, int64_t first, int64_t rows) {
      kernels_.layer_norm(
          {row_of(input, first), row_of(gamma), row_of(beta), row_of(output, first), rows, input.size(1)});
    });
    return output;
  }

  void layer_norm_backward(const Tensor& input, const Tensor& gamma, const Tensor& output_gradient,
                           const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                           const Tensor& beta_gradient) override {
    const Parts parts(input);
    const int64_t width = input.size(1);
    const Tensor sums = at::zeros({parts.count(), 2 * width}, at::kFloat);
    parts.run([&](int64_t part, int64_t first, int64_t rows) {
      float* result = row_of(input_gradient, first);
      kernels_.layer_norm_backward({row_of(input, first), row_of(gamma), row_of(output_gradient, first),
                                    write == Write::kAdd ? result : nullptr, result, row_of(sums, part), rows, width});
    });
    add_rows(sums, 0, gamma_gradient);
    add_rows(sums, width, beta_gradient);
  }

  Tensor attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    Tensor context = input.queries.new_empty(input.queries.sizes());
    for_each_head(input, layout, [&](const kernels::AttentionHead& head, int64_t query, int64_t, int64_t column) {
      kernels_.attention(head, row_of(context, query) + column);
    });
    return context;
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, const Tensor& context_gradient,
                          const QueryKeyValue& gradients) override {
    for_each_head(input, layout, [&](const kernels::AttentionHead& head, int64_t query, int64_t key, int64_t column) {
      kernels_.attention_backward(head,
                                  {row_of(context_gradient, query) + column, row_of(gradients.queries, query) + column,
                                   row_of(gradients.keys, key) + column, row_of(gradients.values, key) + column});
    });
  }

  Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible,
                          int64_t heads) override {
    const int64_t longest = visible.rows.size(1);
    const int32_t* cache_rows = visible.rows.data_ptr<int32_t>();
    const int32_t* counts = visible.counts.data_ptr<int32_t>();
    const Parts parts(queries.size(0), queries.size(1) * longest);
    const Tensor scratch = at::empty({parts.count(), longest + 2 * kernels::kMaxLanes}, at::kFloat);
    Tensor context = queries.new_empty(queries.sizes());
    parts.run([&](int64_t part, int64_t first, int64_t rows) {
      for (int64_t row = first; row < first + rows; ++row) {
        kernels_.cached_attention({row_of(queries, row), row_of(cache), cache_rows + row * longest,
                                   row_of(context, row), counts[row], heads, queries.size(1) / heads,
                                   row_of(scratch, part)});
      }
    });
    return context;
  }

  void cross_entropy(const Tensor& logits, const Tensor& bias, const Tensor& labels, const LossOptions& options,
                     const Tensor& bias_gradient, const Tensor& loss_sum) override {
    const Parts parts(logits);
    const Tensor bias_sums = part_sums(parts, bias_gradient);
    std::vector<double> losses(parts.count());
    parts.run([&](int64_t part, int64_t first, int64_t rows) {
      losses[part] = kernels_.cross_entropy(
          {row_of(logits, first), row_of(bias), labels.data_ptr<int32_t>() + first, row_of(bias_sums, part), rows,
           logits.size(1), static_cast<float>(options.smoothing), static_cast<float>(options.gradient_scale)});
    });
    add_rows(bias_sums, 0, bias_gradient);
    *loss_sum.data_ptr<double>() += std::accumulate(losses.begin(), losses.end(), 0.0);
  }

  TopTokens top_tokens(const Tensor& logits, const Tensor& bias, int64_t count) override {
    TopTokens top{count, std::vector<int32_t>(logits.size(0) * count), std::vector<float>(logits.size(0) * count)};
    Parts(logits).run([&](int64_t, int64_t first, int64_t rows) {
      for (int64_t row = first; row < first + rows; ++row) {
        kernels_.top_log_probabilities({row_of(logits, row), row_of(bias), &top.log_probabilities[row * count],
                                        &top.ids[row * count], logits.size(1), count});
      }
    });
    return top;
  }

  void adam(const AdamBuffers& buffers, const AdamFactors& factors) override {
    Parts(buffers.weights.numel(), 1).run([&](int64_t, int64_t first, int64_t count) {
      kernels_.adam({row_of(buffers.weights, first), row_of(buffers.gradients, first),
                     row_of(buffers.first_moments, first), row_of(buffers.second_moments, first), count, factors});
    });
  }

  double sum_of_squares(const Tensor& values) override {
    const Parts parts(values.numel(), 1);
    std::vector<double> sums(parts.count());
    parts.run([&](int64_t part, int64_t first, int64_t count) {
      sums[part] = kernels_.sum_of_squares(row_of(values, first), count);
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

 private:
  static Tensor part_sums(const Parts& parts, const Tensor& total) {
    return total.defined() ? at::zeros({parts.count(), total.numel()}, at::kFloat) : Tensor();
  }

  void add_rows(const Tensor& sums, int64_t first_column, const Tensor& total) const {
    for (int64_t part = 0; total.defined() && part < sums.size(0); ++part) {
      kernels_.add_scaled(row_of(total), row_of(sums, part) + first_column, 1, row_of(total), total.numel());
    }
  }

  // Calls body(head, first_query, first_key, first_column). Sentences differ in cost, so each thread takes the next.
  template <typename Body>
  static void for_each_head(const QueryKeyValue& input, const AttentionLayout& layout, const Body& body) {
    const int64_t sentences = std::ssize(layout.key_offsets) - 1;
    const int64_t width = input.queries.size(1);
    const int64_t depth = width / layout.heads;
    int64_t longest = 0;
    for (int64_t i = 0; i < sentences; ++i)
      longest = std::max<int64_t>(longest, layout.key_offsets[i + 1] - layout.key_offsets[i]);
    const Parts parts(input.queries.size(0), width * longest);
    const Tensor scratch = at::empty(
        {parts.count(), 2 * (depth + kernels::kAttentionQueryBlock) * (longest + kernels::kMaxLanes)}, at::kFloat);
    std::atomic<int64_t> next_sentence = 0;
    parts.run([&](int64_t part, int64_t, int64_t) {
      for (int64_t i = next_sentence++; i < sentences; i = next_sentence++) {
        const int64_t query = layout.query_offsets[i];
        const int64_t key = layout.key_offsets[i];
        for (int64_t column = 0; column < width; column += depth) {
          body({.queries = row_of(input.queries, query) + column,
                .keys = row_of(input.keys, key) + column,
                .values = row_of(input.values, key) + column,
                .query_stride = input.queries.stride(0),
                .key_value_stride = input.keys.stride(0),
                .context_stride = width,
                .query_count = layout.query_offsets[i + 1] - query,
                .key_count = layout.key_offsets[i + 1] - key,
                .depth = depth,
                .head = static_cast<uint32_t>(column / depth),
                .causal = layout.causal,
                .dropout = layout.dropout.mask(query),
                .scratch = row_of(scratch, part)},
               query, key, column);
        }
      }
    });
  }

  const kernels::KernelSet& kernels_;
};

}  // namespace

std::unique_ptr<Ops> make_cpu_ops(const kernels::KernelSet& kernels) { return std::make_unique<CpuOps>(kernels); }

}  // namespace nmt
