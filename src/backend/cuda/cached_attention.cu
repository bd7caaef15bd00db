#include "backend/cuda/threads.cuh"

namespace nmt::kernels::gpu {
namespace {

constexpr int kQuadsInLane = kMostCachedDepth / kWarp / kQuad;

// One warp for each head of each query. It goes once through the keys, rescaling its sums as the maximum rises.
__global__ void attend_to_cache(CachedAttention job) {
  const int64_t task = block_number() * kWarps + warp_number();
  const int64_t row = task / job.heads;
  if (row >= job.rows) return;
  const auto columns = [&](int quad, int64_t offset) {
    const int64_t start = offset + task % job.heads * job.depth;
    return Columns{start + (int64_t{quad} * kWarp + lane_number()) * kQuad, start + job.depth};
  };
  Quad query[kQuadsInLane];
  for (int quad = 0; quad < kQuadsInLane; ++quad) query[quad] = columns(quad, 0).load(job.queries, row);
  Quad sums[kQuadsInLane] = {};
  float maximum = -3e38F;
  float total = 0;
  for (int64_t seen = 0; seen < job.counts[row]; ++seen) {
    const int64_t cache_row = job.cache_rows[row * job.longest + seen];
    float dot = 0;
    for (int quad = 0; quad < kQuadsInLane; ++quad) {
      const Quad key = columns(quad, 0).load(job.cache, cache_row);
      for (int i = 0; i < kQuad; ++i) dot += query[quad].at[i] * key.at[i];
    }
    const float score = across_warp(dot) * job.scoring.scale;
    const float fading = expf(fminf(maximum - score, 0));
    maximum = fmaxf(maximum, score);
    const float weight = expf(score - maximum);
    total = total * fading + weight;
    for (int quad = 0; quad < kQuadsInLane; ++quad) {
      const Quad value = columns(quad, job.heads * job.depth).load(job.cache, cache_row);
      for (int i = 0; i < kQuad; ++i) sums[quad].at[i] = sums[quad].at[i] * fading + weight * value.at[i];
    }
  }
  for (int quad = 0; quad < kQuadsInLane; ++quad) {
    for (float& sum : sums[quad].at) sum /= total;
    columns(quad, 0).store(job.context, row, sums[quad]);
  }
}

}  // namespace

void cached_attention(const CachedAttention& job, Stream stream) {
  launch(attend_to_cache, ceil_div(job.rows * job.heads, kWarps), kThreads, stream, job);
}

}  // namespace nmt::kernels::gpu
