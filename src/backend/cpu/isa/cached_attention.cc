#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

namespace nmt::kernels::NMT_ISA {
namespace {

// Replaces the scores by exp(scale * (score - maximum)), and returns their sum. Writes whole vectors.
float exponentiate(float* scores, int64_t count, float scale) {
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

template <bool Relative>
void attend_to_cache(const CachedAttention& job, int64_t row, int64_t head) {
  const Scoring& scoring = job.scoring;
  const int32_t* visible = job.cache_rows + row * job.longest;
  const int64_t count = job.counts[row];
  const int64_t start = head * job.depth;
  const auto cached = [&](int64_t key, int64_t first_column, const float* table, int64_t d, auto lanes) {
    const Floats value = lanes.load(job.cache, visible[key], first_column + d);
    return Relative ? value + lanes.load(table + table_row(scoring, key, count) * job.depth + d) : value;
  };
  for (int64_t key = 0; key < count; ++key) {
    Floats dot{};
    for_each_vector(job.depth, [&](int64_t d, auto lanes) {
      dot += lanes.load(job.queries, row, start + d) * cached(key, start, scoring.relative_keys, d, lanes);
    });
    job.scratch[key] = sum_of(dot);
  }
  for (int64_t key = 0; key < count && scoring.bucket_bias != nullptr; ++key)
    job.scratch[key] +=
        scoring.bucket_bias[scoring.buckets[table_row(scoring, key, count)] * job.heads + head] / scoring.scale;
  const float inverse = 1 / exponentiate(job.scratch, count, scoring.scale);
  for_each_vector(job.depth, [&](int64_t d, auto lanes) {
    Floats sum{};
    for (int64_t key = 0; key < count; ++key)
      sum += job.scratch[key] * cached(key, job.heads * job.depth + start, scoring.relative_values, d, lanes);
    lanes.store(job.context, row, start + d, sum * inverse);
  });
}

}  // namespace

void cached_attention(const CachedAttention job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    for (int64_t head = 0; head < job.heads; ++head)
      job.scoring.relative_keys != nullptr ? attend_to_cache<true>(job, row, head)
                                           : attend_to_cache<false>(job, row, head);
  }
}

}  // namespace nmt::kernels::NMT_ISA
