#pragma once

#include "autotune/memory_estimate.h"

namespace nmt {

// For tensors. The host's counts only beside a GPU.
struct MemoryLimits {
  int64_t device = 0;
  int64_t host = 0;
};

// The levels that `train.offload` permits and that the host has room for, the least first. Each leaves less on the
// device than the one before. The CPU has only the first.
std::vector<Offload> possible_levels(const MemoryEstimator& estimator, std::optional<Offload> wanted,
                                     int64_t host_limit);

// The least of those that leaves room for a worthwhile micro-batch, since each costs time. Nothing if there is none.
std::optional<Offload> choose_offload(MemoryEstimator& estimator, const BatchingConfig& batching, SearchBounds bounds,
                                      MemoryLimits limits);

}  // namespace nmt
