#pragma once

#include "autotune/memory_estimate.h"
#include "optim/methods.h"

namespace nmt {

struct MethodEstimate {
  const Method* method;
  int64_t least_bytes = 0;  // For the longest pair alone.
  BatchEstimate batch;      // Of size 0 if that doesn't fit.
};

// For `trainable` as each method would change it, in its most demanding stage. One with adapters has only LoRA's
// methods.
std::vector<MethodEstimate> estimate_methods(const TrainableModel& trainable, std::optional<int> capability,
                                             const BatchingConfig& batching, const SearchBounds& bounds, int64_t limit);

// Says what needs how much when even the longest pair doesn't fit, and which settings would help.
std::string explain_shortfall(const TrainableModel& trainable, std::optional<int> capability,
                              const BatchingConfig& batching, const SearchBounds& bounds, int64_t limit);

}  // namespace nmt
