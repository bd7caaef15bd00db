#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

namespace nmt::kernels::NMT_ISA {
namespace {

// Replaces the scores by exp(scale * (score - maximum)), and returns their sum. Writes whole vectors.
[[gnu::always_inline]] inline float exponentiate(float* scores, int64_t count, float scale) {
  const auto load = [&](int64_t at) { return VectorStart{count - at}.or_else(kAll.load(scores + at), kLowest); };
  Floats top = splat(kLowest);
  for (int64_t at = 0; at < count; at += kLanes) top = larger(top, load(at));
  const float maximum = max_of(top);
  Floats total{};
  for (int64_t at = 0; at < count; at += kLanes) {
    const Floats weight = exp_of_negative((load(at) - maximum) * scale);
    total += weight;
    kAll.store(scores + at, weight);
  }
  return sum_of(total);
}

// The key's row in the tables of distances. The query is the last of `count`.
int64_t table_row(const Scoring& scoring, int64_t key, int64_t count) {
  return scoring.farthest - smaller(count - 1 - key, scoring.farthest);
}

// One head of one query.
template <Type Stored, bool Relative>
class CachedHead {
 public:
  CachedHead(const CachedAttention& job, int64_t row, int64_t head)
      : job_(job),
        head_(head),
        scores_(job.scratch + head % kHeadsAtOnce * (job.longest + kMaxLanes)),
        count_(job.counts[row]),
        visible_(job.cache_rows + row * job.longest),
        query_(part_at(job.queries, row, head)),
        keys_(part_at(job.cache, 0, head)),
        values_(part_at(job.cache, 0, job.heads + head)),
        context_(part_at(job.context, row, head)) {}

  void score() const {
    for (int64_t first = 0; first < count_; first += kLanes) kAll.store(scores_ + first, scores_from(first));
    const Scoring& scoring = job_.scoring;
    for (int64_t key = 0; key < count_ && scoring.bucket_bias != nullptr; ++key)
      scores_[key] +=
          scoring.bucket_bias[scoring.buckets[table_row(scoring, key, count_)] * job_.heads + head_] / scoring.scale;
  }

  float weigh() const { return 1 / exponentiate(scores_, count_, job_.scoring.scale); }

  void write_context(float inverse) const {
    int64_t first = 0;
    for (; first + 4 * kLanes <= job_.depth; first += 4 * kLanes) add_values<4>(first, kAll, inverse);
    for (; first + 2 * kLanes <= job_.depth; first += 2 * kLanes) add_values<2>(first, kAll, inverse);
    for_each_vector(job_.depth - first, [&](int64_t at, auto lanes) { add_values<1>(first + at, lanes, inverse); });
  }

 private:
  Matrix part_at(const Matrix& matrix, int64_t row, int64_t head) const {
    return part_of(matrix, row, head * job_.depth);
  }

  // With the type as a constant, so that no loop has to choose.
  static Matrix typed(const Matrix& matrix) { return {matrix.data, matrix.stride, Stored}; }

  template <typename Reach>
  [[gnu::always_inline]] Floats cached(const Matrix& from, const float* table, int64_t key, int64_t at,
                                       Reach lanes) const {
    const Floats value = lanes.load(typed(from), visible_[key], at);
    return Relative ? value + lanes.load(table + table_row(job_.scoring, key, count_) * job_.depth + at) : value;
  }

  // A key for each lane. Lanes past the last key repeat it.
  Floats scores_from(int64_t first) const {
    Floats dots[kLanes] = {};
    const int64_t paired = Relative ? 0 : columns_in_pairs<Stored>(job_.depth);
    for (int64_t at = 0; at < paired; at += 2 * kLanes) {
      const Floats query = load_pairs(query_, 0, at);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i)
        dots[i] = multiply_add<true>(query, load_pairs(keys_, visible_[smaller(first + i, count_ - 1)], at), dots[i]);
    }
    for_each_vector(job_.depth - paired, [&](int64_t rest, auto lanes) {
      const int64_t at = paired + rest;
      const Floats query = lanes.load(typed(query_), 0, at);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i)
        dots[i] += query * cached(keys_, job_.scoring.relative_keys, smaller(first + i, count_ - 1), at, lanes);
    });
    return sum_of_each(dots);
  }

  // Several vectors at once, so that no sum waits for the one before it.
  template <int Vectors, typename Reach>
  void add_values(int64_t first, Reach lanes, float factor) const {
    Floats sums[Vectors] = {};
    for (int64_t key = 0; key < count_; ++key) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        sums[v] += scores_[key] * cached(values_, job_.scoring.relative_values, key, first + v * kLanes, lanes);
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) lanes.store(typed(context_), 0, first + v * kLanes, sums[v] * factor);
  }

  const CachedAttention& job_;
  int64_t head_;
  float* scores_;
  int64_t count_;
  const int32_t* visible_;
  Matrix query_;
  Matrix keys_;
  Matrix values_;
  Matrix context_;
};

// Each step of a head waits for the one before it, so several heads take each step together.
template <Type Stored, bool Relative>
void attend_with_heads(const CachedAttention& job, int64_t row, int64_t first, int64_t count) {
  using Head = CachedHead<Stored, Relative>;
  float inverses[kHeadsAtOnce];
  for (int64_t i = 0; i < count; ++i) Head(job, row, first + i).score();
  for (int64_t i = 0; i < count; ++i) inverses[i] = Head(job, row, first + i).weigh();
  for (int64_t i = 0; i < count; ++i) Head(job, row, first + i).write_context(inverses[i]);
}

template <Type Stored>
void attend_to_cache(const CachedAttention& job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    for (int64_t head = 0; head < job.heads; head += kHeadsAtOnce) {
      const int64_t count = smaller(kHeadsAtOnce, job.heads - head);
      job.scoring.relative_keys != nullptr ? attend_with_heads<Stored, true>(job, row, head, count)
                                           : attend_with_heads<Stored, false>(job, row, head, count);
    }
  }
}

}  // namespace

void cached_attention(const CachedAttention job) {
  if (job.cache.type == Type::kFloat32) return attend_to_cache<Type::kFloat32>(job);
  job.cache.type == Type::kFloat16 ? attend_to_cache<Type::kFloat16>(job) : attend_to_cache<Type::kBfloat16>(job);
}

}  // namespace nmt::kernels::NMT_ISA
