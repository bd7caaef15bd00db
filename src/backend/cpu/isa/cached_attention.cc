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

}  // namespace

void cached_attention(const CachedAttention job) {
  const int64_t width = job.heads * job.depth;
  const float scale = 1 / __builtin_sqrtf(static_cast<float>(job.depth));
  for (int64_t row = 0; row < job.rows; ++row) {
    const int32_t* visible = job.cache_rows + row * job.longest;
    const int64_t count = job.counts[row];
    for (int64_t start = 0; start < width; start += job.depth) {
      for (int64_t key = 0; key < count; ++key) {
        Floats dot{};
        for_each_vector(job.depth, [&](int64_t d, auto lanes) {
          dot += lanes.load(job.queries, row, start + d) * lanes.load(job.cache, visible[key], start + d);
        });
        job.scratch[key] = sum_of(dot);
      }
      const float inverse = 1 / exponentiate(job.scratch, count, scale);
      for_each_vector(job.depth, [&](int64_t d, auto lanes) {
        Floats sum{};
        for (int64_t key = 0; key < count; ++key)
          sum += job.scratch[key] * lanes.load(job.cache, visible[key], width + start + d);
        lanes.store(job.context, row, start + d, sum * inverse);
      });
    }
  }
}

}  // namespace nmt::kernels::NMT_ISA
