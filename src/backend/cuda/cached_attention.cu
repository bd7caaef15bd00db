#include "backend/cuda/storage.cuh"

namespace nmt::kernels::gpu {
namespace {

static_assert(kMostCachedDepth <= kWarp * kOctet);

// A sum of values, weighted by exp(score - maximum).
struct RunningSoftmax {
  __device__ void raise_maximum(float score) {
    const float fading = __expf(fminf(maximum - score, 0));
    maximum = fmaxf(maximum, score);
    total *= fading;
    for (float& sum : sums.at) sum *= fading;
  }

  float maximum = kLowest;
  float total = 0;
  Octet sums{};
};

// One warp for each head of each query. A run of lanes holds one key, so the warp takes several keys at a time.
template <typename Storage>
__global__ void __launch_bounds__(kThreads) attend_to_cache(CachedAttention job) {
  const Scoring& scoring = job.scoring;
  const auto heads = static_cast<unsigned>(job.heads);
  const auto depth = static_cast<int>(job.depth);
  const unsigned task = blockIdx.x * (kThreads / kWarp) + threadIdx.x / kWarp;
  const int64_t row = task / heads;
  const auto head = static_cast<int>(task % heads);
  if (row >= job.rows) return;
  int run = 1;
  while (run * kOctet < depth) run *= 2;
  const Columns in_head{lane_number() % run * kOctet, depth};
  const Columns columns = in_head.shifted(head * depth);
  const Octet query = Storage::load(job.queries, row, columns);
  const int count = job.counts[row];
  RunningSoftmax softmax;
  for (int first = 0; first < count; first += kWarp / run) {
    const int place = first + lane_number() / run;
    const int key = min(place, count - 1);
    const int64_t cache_row = job.cache_rows[row * job.longest + key];
    const int64_t table_row = max(scoring.farthest - (count - 1 - key), int64_t{0});
    Octet keys = Storage::load(job.cache, cache_row, columns);
    Octet values = Storage::load(job.cache, cache_row, columns.shifted(static_cast<int>(heads) * depth));
    keys += Storage::load(row_at(scoring.relative_keys, table_row, depth), in_head);
    values += Storage::load(row_at(scoring.relative_values, table_row, depth), in_head);
    float dot = 0;
    for (int i = 0; i < kOctet; ++i) dot += query.at[i] * keys.at[i];
    float score = across_lanes(run, dot) * scoring.scale;
    if (scoring.bucket_bias != nullptr) score += scoring.bucket_bias[scoring.buckets[table_row] * heads + head];
    softmax.raise_maximum(score);
    const float weight = place < count ? __expf(score - softmax.maximum) : 0;
    softmax.total += weight;
    for (int i = 0; i < kOctet; ++i) softmax.sums.at[i] += weight * values.at[i];
  }
  for (int distance = run; distance < kWarp; distance *= 2) {
    softmax.raise_maximum(__shfl_xor_sync(kAllLanes, softmax.maximum, distance));
    softmax.total += __shfl_xor_sync(kAllLanes, softmax.total, distance);
    for (float& sum : softmax.sums.at) sum += __shfl_xor_sync(kAllLanes, sum, distance);
  }
  const float inverse = __fdividef(1, softmax.total);
  for (float& sum : softmax.sums.at) sum *= inverse;
  if (lane_number() < run) Storage::store(job.context, row, columns, softmax.sums);
}

}  // namespace

void cached_attention(const CachedAttention& job, Stream stream) {
  const auto blocks = static_cast<unsigned>(ceil_div(job.rows * job.heads, kThreads / kWarp));
  with_storage(job.depth, {job.queries, job.cache, job.context},
               {job.scoring.relative_keys, job.scoring.relative_values},
               [&](auto storage) { launch(attend_to_cache<decltype(storage)>, blocks, kThreads, stream, job); });
}

}  // namespace nmt::kernels::gpu
