#pragma once

#include "backend/cuda/tiles.cuh"

// Which tile of which packed sentence a warp takes.
namespace nmt::kernels::gpu {

// Sentence i's tiles have the slots from offsets[i] / 16 + i on, which needs no list from the host. Some stay empty.
__device__ inline int first_slot(const int32_t* offsets, int sentence) {
  return offsets[sentence] / kTileRows + sentence;
}

inline int64_t count_slots(const PackedAttention& job) { return job.most_tokens / kTileRows + job.sentences; }

// A search in which each lane makes one guess.
__device__ inline int sentence_of(int slot, const int32_t* offsets, int sentences) {
  int first = 0;
  for (int count = sentences; count > 1;) {
    const int step = ceil_div(count, kWarp);
    const int guess = lane_number() * step;
    const bool is_reached = guess < count && first_slot(offsets, first + guess) <= slot;
    const int passed = (__popc(__ballot_sync(kAllLanes, is_reached)) - 1) * step;
    first += passed;
    count = min(step, count - passed);
  }
  return first;
}

// A sentence's queries or keys, and the tile of them that is in hand.
struct Tokens {
  __device__ Tokens(const int32_t* offsets, int sentence)
      : start(offsets[sentence]), count(offsets[sentence + 1] - start) {}

  int start;
  int count;
  int first = 0;  // The tile's position in the sentence.
};

}  // namespace nmt::kernels::gpu
