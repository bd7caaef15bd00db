#include "backend/cuda/logits.cuh"

namespace nmt::kernels::gpu {
namespace {

// A logit and its class in one number, which is larger for a larger logit and then for an earlier class.
using Ranking = unsigned long long;

__device__ Ranking ranking_of(float logit, int id) {
  const uint32_t bits = __float_as_uint(logit);
  return Ranking{bits ^ (bits >> 31U != 0 ? ~0U : 1U << 31U)} << 32U | ~static_cast<uint32_t>(id);
}

__device__ int32_t id_of(Ranking ranking) { return static_cast<int32_t>(~static_cast<uint32_t>(ranking)); }

__device__ float logit_of(Ranking ranking) {
  const auto bits = static_cast<uint32_t>(ranking >> 32U);
  return __uint_as_float(bits ^ (bits >> 31U != 0 ? 1U << 31U : ~0U));
}

// These two follow base/random.h.
__device__ uint64_t mix64(uint64_t value) {
  value += 0x9e3779b97f4a7c15U;
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9U;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111ebU;
  return value ^ (value >> 31U);
}

__device__ float gumbel(uint64_t key, int id) {
  const uint64_t bits = mix64(mix64(mix64(mix64(key) ^ static_cast<uint64_t>(id))));
  // The largest noise comes from near 1, where float32 holds only the distance well.
  const bool is_high = bits >> 63U != 0;
  const float from_end = __ull2float_rn(is_high ? ~bits : bits) * 0x1p-64F;
  return -logf(-(is_high ? log1pf(-from_end) : logf(from_end)));
}

// One block for each row. Each thread offers the best of its share, and only the winner looks for its next.
template <typename Storage, bool kDraws>
__global__ void __launch_bounds__(kThreads) pick_top_classes(TopClasses job) {
  LogSum sum;
  Ranking offer = 0;
  const auto consider = [&](Columns columns, const Octet& logits, Ranking below) {
    for (int i = 0; i < kOctet; ++i) {
      const int id = columns.first + i;
      const Ranking ranking = ranking_of(
          kDraws ? fmaf(job.temperature, gumbel(job.noise_keys[blockIdx.x], id), logits.at[i]) : logits.at[i], id);
      if (columns.has(i) && ranking <= below) offer = max(offer, ranking);
    }
  };
  for_each_octet<Storage>(job, [&](Columns columns, const Octet& logits) {
    sum.add(logits);
    consider(columns, logits, ~Ranking{0});
  });
  const float log_sum = sum.of_block();
  for (int64_t at = blockIdx.x * job.count; at < (blockIdx.x + 1) * job.count; ++at) {
    const Ranking best = across_block(offer, Larger());
    if (offer == best) {
      const int id = job.ids[at] = id_of(best);
      const auto* row = static_cast<const float*>(job.logits.data) + blockIdx.x * job.logits.stride;
      job.log_probabilities[at] = row[id] + job.bias[id] - log_sum;
      offer = 0;
      for_each_octet<Storage>(job, [&](Columns columns, const Octet& logits) { consider(columns, logits, best - 1); });
    }
  }
}

// One warp for each sentence. It takes the best candidate below the last one, again and again.
__global__ void __launch_bounds__(kWarp) pick_hypotheses(AdvanceBeams job) {
  const int first = static_cast<int>(blockIdx.x) * job.candidates;
  Ranking below = ~Ranking{0};
  for (int row = blockIdx.x * job.width; row < (blockIdx.x + 1) * job.width; ++row) {
    Ranking offer = ranking_of(-INFINITY, first);
    for (int at = first + lane_number(); at < first + job.candidates; at += kWarp) {
      const Ranking ranking = ranking_of(job.last_scores[at / job.in_row] + job.log_probabilities[at], at);
      if (job.ids[at] >= job.first_word && ranking <= below) offer = max(offer, ranking);
    }
    const Ranking best = across_lanes(kWarp, offer, Larger());
    below = best - 1;
    const int parent = id_of(best) / job.in_row;
    for (int at = lane_number(); at <= job.last_length; at += kWarp) {
      job.prefixes[int64_t{row} * (job.last_length + 1) + at] =
          at < job.last_length ? job.last_prefixes[int64_t{parent} * job.last_length + at] : job.first_cache_row + row;
    }
    if (lane_number() == 0) {
      job.parents[row] = parent;
      job.tokens[row] = job.ids[id_of(best)];
      job.scores[row] = logit_of(best);
      job.lengths[row] = job.last_length + 1;
    }
  }
}

}  // namespace

void top_classes(const TopClasses& job, Stream stream) {
  with_storage(job.logits.stride, {job.logits}, {job.bias}, [&](auto storage) {
    using Storage = decltype(storage);
    launch(job.noise_keys != nullptr ? pick_top_classes<Storage, true> : pick_top_classes<Storage, false>,
           static_cast<unsigned>(job.rows), kThreads, stream, job);
  });
}

void advance_beams(const AdvanceBeams& job, Stream stream) {
  launch(pick_hypotheses, job.sentences, kWarp, stream, job);
}

}  // namespace nmt::kernels::gpu
