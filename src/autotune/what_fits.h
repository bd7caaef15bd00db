#pragma once

#include "autotune/offload_choice.h"
#include "optim/methods.h"

namespace nmt {

// What one level of offloading leaves room for.
struct LevelEstimate {
  Offload offload = Offload::kNone;
  int64_t least_bytes = 0;  // On the device, for the longest pair alone.
  int64_t host_bytes = 0;
  BatchEstimate batch;  // Of size 0 if either memory is too small.
  OffloadCost cost;
};

// At the level that `train` would take, for the groups that are frozen now.
LevelEstimate estimate_chosen_level(const TrainableModel& trainable, MemoryEstimator& estimator,
                                    const BatchingConfig& batching, const SearchBounds& bounds, MemoryLimits limits);

struct MethodEstimate {
  const Method* method;
  LevelEstimate plain;   // Without offloading.
  LevelEstimate chosen;  // It may be the same.
};

// For `trainable` as each method would change it, in its most demanding stage. One with adapters has only LoRA's
// methods.
std::vector<MethodEstimate> estimate_methods(const TrainableModel& trainable, std::optional<int> capability,
                                             const BatchingConfig& batching, const SearchBounds& bounds,
                                             MemoryLimits limits);

// Says what needs how much when even the longest pair doesn't fit, and which settings would help.
std::string explain_shortfall(const TrainableModel& trainable, std::optional<int> capability,
                              const BatchingConfig& batching, const SearchBounds& bounds, MemoryLimits limits);

}  // namespace nmt
