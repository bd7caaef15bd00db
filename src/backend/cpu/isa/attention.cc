#include "backend/cpu/isa/distances.h"
#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/small_gemm.h"

// Queries go in blocks of one vector, each query in a lane, so softmax needs no sum across lanes. Backward computes a
// block's probabilities again, so no attention matrix is ever kept.
namespace nmt::kernels::NMT_ISA {
namespace {

struct FloatRows {
  float* data;
  int64_t stride;
};

void copy_rows(const Matrix from, const Matrix to, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; ++row)
    for_each_vector(width, [&](int64_t at, auto lanes) { lanes.store(to, row, at, lanes.load(from, row, at)); });
}

// Heads read short pieces of many rows, a pattern that the processor doesn't foresee.
void prefetch(const Matrix& matrix, int64_t rows, const Attention& job) {
  for (int64_t row = 0; row < rows; ++row) {
    const char* start = static_cast<const char*>(part_of(matrix, row, 0).data);
    for (int64_t at = 0; at < job.heads * job.depth * element_bytes(matrix.type); at += kCacheLine)
      __builtin_prefetch(start + at, 0, 2);
  }
}

// One head of a sentence, and its scratch space.
class Head {
 public:
  Head(const Attention& job, int64_t number)
      : job_(job),
        number_(static_cast<uint32_t>(number)),
        column_(number * job.depth),
        padded_depth_(round_up_to_lanes(job.depth)),
        free_(job.scratch),
        keys_(widened(job.keys, 0, job.key_count, take(job.key_count * padded_depth_))),
        values_(widened(job.values, 0, job.key_count, take(job.key_count * padded_depth_))),
        query_copy_(take(kLanes * padded_depth_)),
        transposed_(take(kLanes * padded_depth_)),
        weights_(take(kLanes * job.key_count)),
        by_distance_(take(kLanes * (job.key_count + kLanes))),
        block_sums_(take(kLanes * padded_depth_)) {}

  void forward(const Matrix& context) {
    for (int64_t first = 0; first < job_.query_count; first += kLanes) {
      start_block(first);
      for (int64_t key = 0; key < visible_ && job_.dropout.threshold != 0; ++key)
        kAll.store(weights_ + key * kLanes, kAll.load(weights_ + key * kLanes) * dropout_.mask_values(key));
      sum_over_keys(weights_, values_, job_.scoring.relative_values, part_of(context, first, column_));
    }
  }

  void backward(const AttentionGradients& gradients) {
    float* const context_copy = take(kLanes * padded_depth_);
    float* const score_gradients = take(kLanes * job_.key_count);
    // Several blocks add up their key and value gradients in float32.
    const bool sums_aside = job_.query_count > kLanes && gradients.keys.type != Type::kFloat32;
    const auto sums_for = [&](const Matrix& gradient) {
      return sums_aside ? Matrix{take(job_.key_count * padded_depth_), padded_depth_} : part_of(gradient, 0, column_);
    };
    const Matrix key_sums = sums_for(gradients.keys);
    const Matrix value_sums = sums_for(gradients.values);
    // The last block sees every key, so it goes first and writes the sums that the others add to.
    const int64_t last = (job_.query_count - 1) / kLanes * kLanes;
    for (int64_t first = last; first >= 0; first -= kLanes) {
      start_block(first);
      const FloatRows context_gradient = widened(gradients.context, first, rows_, context_copy);
      dot_with_block(values_, job_.scoring.relative_values, context_gradient, score_gradients);
      softmax_backward(score_gradients);
      sum_over_keys(score_gradients, keys_, job_.scoring.relative_keys, part_of(gradients.queries, first, column_));
      if (gradients.relative_keys != nullptr) {
        add_table_gradient(queries_, gradients.relative_keys);
        distances_.sum_by_distance(weights_, by_distance_);
        add_table_gradient(context_gradient, gradients.relative_values);
      }
      if (gradients.bucket_bias != nullptr) add_bias_gradient(score_gradients, gradients.bucket_bias);
      sum_over_queries(score_gradients, queries_, key_sums, first != last);
      sum_over_queries(weights_, context_gradient, value_sums, first != last);
    }
    if (!sums_aside) return;
    copy_rows(key_sums, part_of(gradients.keys, 0, column_), job_.key_count, job_.depth);
    copy_rows(value_sums, part_of(gradients.values, 0, column_), job_.key_count, job_.depth);
  }

 private:
  float* take(int64_t floats) { return (free_ += floats) - floats; }

  // This head's part of some rows, in float32: where they are, or copied to `space`.
  FloatRows widened(const Matrix& matrix, int64_t first, int64_t rows, float* space) const {
    const Matrix part = part_of(matrix, first, column_);
    if (matrix.type == Type::kFloat32) return {static_cast<float*>(part.data), part.stride};
    copy_rows(part, {space, padded_depth_}, rows, job_.depth);
    return {space, padded_depth_};
  }

  // result[key, query] = (by_key[key] + table[distance]) . block[query]. The table is optional.
  void dot_with_block(FloatRows by_key, const float* table, FloatRows block, float* result) const {
    const int64_t rows = rows_;
    float* const transposed = transposed_;
    for_each_vector(job_.depth, [&](int64_t at, auto lanes) {
      Floats square[kLanes];
#pragma GCC unroll 16
      for (int64_t row = 0; row < kLanes; ++row)
        square[row] = row < rows ? lanes.load(block.data + row * block.stride + at) : Floats{};
      transpose(square);
#pragma GCC unroll 16
      for (int64_t d = 0; d < kLanes; ++d) kAll.store(transposed + (at + d) * kLanes, square[d]);
    });
    small_gemm(
        {by_key.data, by_key.stride, 1, transposed, kLanes, {result, kLanes}, visible_, kLanes, job_.depth, false});
    if (table == nullptr) return;
    small_gemm({table + distances_.first_table_row() * job_.depth,
                job_.depth,
                1,
                transposed,
                kLanes,
                {by_distance_, kLanes},
                distances_.count(),
                kLanes,
                job_.depth,
                false});
    distances_.add_to_keys(by_distance_, result);
  }

  // result[query] = the sum of weights[key, query] * (by_key[key] + table[distance]). With a table, it leaves the
  // weights' sums in by_distance_.
  void sum_over_keys(const float* weights, FloatRows by_key, const float* table, const Matrix& result) const {
    const Matrix sums = table != nullptr && result.type != Type::kFloat32 ? Matrix{block_sums_, padded_depth_} : result;
    small_gemm({weights, 1, kLanes, by_key.data, by_key.stride, sums, rows_, job_.depth, visible_, false});
    if (table == nullptr) return;
    distances_.sum_by_distance(weights, by_distance_);
    small_gemm({by_distance_, 1, kLanes, table + distances_.first_table_row() * job_.depth, job_.depth, sums, rows_,
                job_.depth, distances_.count(), true});
    if (sums.data != result.data) copy_rows(sums, result, rows_, job_.depth);
  }

  // table_gradient[distance] += the sum of by_distance_[distance, query] * block[query]
  void add_table_gradient(FloatRows block, float* table_gradient) const {
    const Matrix rows{table_gradient + distances_.first_table_row() * job_.depth, job_.depth};
    small_gemm({by_distance_, kLanes, 1, block.data, block.stride, rows, distances_.count(), job_.depth, rows_, true});
  }

  int64_t bias_index(int64_t distance) const {
    return job_.scoring.buckets[distances_.first_table_row() + distance] * job_.heads + number_;
  }

  // The scores are not yet scaled, so the bias and its gradient are divided by the scale.
  void add_bias(float* scores) const {
    for (int64_t distance = 0; distance < distances_.count(); ++distance)
      kAll.store(by_distance_ + distance * kLanes,
                 splat(job_.scoring.bucket_bias[bias_index(distance)] / job_.scoring.scale));
    distances_.add_to_keys(by_distance_, scores);
  }

  // The lanes past the block's queries hold zeros.
  void add_bias_gradient(const float* score_gradients, float* table_gradient) const {
    distances_.sum_by_distance(score_gradients, by_distance_);
    for (int64_t distance = 0; distance < distances_.count(); ++distance)
      table_gradient[bias_index(distance)] += sum_of(kAll.load(by_distance_ + distance * kLanes)) / job_.scoring.scale;
  }

  void sum_over_queries(const float* weights, FloatRows block, const Matrix& result, bool accumulate) const {
    small_gemm({weights, kLanes, 1, block.data, block.stride, result, visible_, job_.depth, rows_, accumulate});
  }

  // Leaves the block's probabilities in weights_.
  void start_block(int64_t first) {
    rows_ = smaller(kLanes, job_.query_count - first);
    visible_ = job_.causal ? first + rows_ : job_.key_count;
    dropout_ = DropoutLanes::down_rows(job_.dropout, first, number_ << kHeadShift);
    queries_ = widened(job_.queries, first, rows_, query_copy_);
    distances_ = {job_, first, visible_};
    dot_with_block(keys_, job_.scoring.relative_keys, queries_, weights_);
    if (job_.scoring.bucket_bias != nullptr) add_bias(weights_);
    float* const weights = weights_;
    const int64_t end = visible_ * kLanes;
    for (int64_t later = 1; later < rows_ && job_.causal; ++later) {
      float* scores = weights + (first + later) * kLanes;
      kAll.store(scores, lane_numbers() < static_cast<uint32_t>(later) ? splat(kLowest) : kAll.load(scores));
    }
    Floats top = splat(kLowest);
    for (int64_t at = 0; at < end; at += kLanes) top = larger(top, kAll.load(weights + at));
    const float scale = job_.scoring.scale;
    Floats total{};
    for (int64_t at = 0; at < end; at += kLanes) {
      const Floats weight = exp_of_negative((kAll.load(weights + at) - top) * scale);
      total += weight;
      kAll.store(weights + at, weight);
    }
    const Floats inverse = 1.0F / total;
    for (int64_t at = 0; at < end; at += kLanes) kAll.store(weights + at, kAll.load(weights + at) * inverse);
  }

  // Turns the gradients of the dropped-out weights into those of the scores, and applies dropout to the weights.
  void softmax_backward(float* gradients) const {
    float* const weights = weights_;
    const DropoutLanes dropout = dropout_;
    const int64_t visible = visible_;
    Floats mean{};
    for (int64_t key = 0, at = 0; key < visible; ++key, at += kLanes)
      mean += kAll.load(weights + at) * dropout.mask_values(key) * kAll.load(gradients + at);
    const float scale = job_.scoring.scale;
    for (int64_t key = 0, at = 0; key < visible; ++key, at += kLanes) {
      const Floats probabilities = kAll.load(weights + at);
      const Floats dropped = probabilities * dropout.mask_values(key);
      kAll.store(gradients + at, (dropped * kAll.load(gradients + at) - probabilities * mean) * scale);
      kAll.store(weights + at, dropped);
    }
  }

  const Attention& job_;
  uint32_t number_;
  int64_t column_;
  int64_t padded_depth_;
  float* free_;
  FloatRows keys_;
  FloatRows values_;
  float* query_copy_;
  float* transposed_;   // [depth, lanes]
  float* weights_;      // [keys, lanes]
  float* by_distance_;  // [distances, lanes]
  float* block_sums_;   // [lanes, depth]

  // The block of queries in hand.
  int64_t rows_ = 0;
  int64_t visible_ = 0;  // The keys that any of them sees.
  FloatRows queries_{};
  BlockDistances distances_;
  DropoutLanes dropout_ = DropoutLanes::along_row({}, 0);
};

}  // namespace

void attention(const Attention& job, const Matrix& context) {
  prefetch(job.keys, job.key_count, job);
  prefetch(job.values, job.key_count, job);
  prefetch(job.queries, job.query_count, job);
  for (int64_t head = 0; head < job.heads; ++head) Head(job, head).forward(context);
}

void attention_backward(const Attention& job, const AttentionGradients& gradients) {
  prefetch(job.keys, job.key_count, job);
  prefetch(job.values, job.key_count, job);
  prefetch(job.queries, job.query_count, job);
  prefetch(gradients.context, job.query_count, job);
  for (int64_t head = 0; head < job.heads; ++head) Head(job, head).backward(gradients);
}

}  // namespace nmt::kernels::NMT_ISA
