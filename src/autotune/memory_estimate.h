#pragma once

#include <string>

#include "autotune/bounds.h"
#include "optim/trainable_model.h"

namespace nmt {

// Tensor memory for one micro-batch, calculated from the model's shape and its frozen groups. The functions
// take a GPU's compute capability, or none for the CPU.
struct MemoryEstimate {
  int64_t weights = 0;
  int64_t gradients = 0;
  int64_t optimizer = 0;
  int64_t activations = 0;

  int64_t resting() const { return weights + gradients + optimizer; }
  int64_t total() const { return resting() + activations; }
  std::string describe() const;
};

MemoryEstimate estimate_memory(const TrainableModel& trainable, BatchExtent batch, bool recompute,
                               std::optional<int> capability);

struct BatchEstimate {
  int64_t largest = 0;
  bool recompute = false;
};

// The largest batch within `limit`. This also decides `recompute: auto`, so that the real search need run only once.
BatchEstimate estimate_batch(const TrainableModel& trainable, Recompute recompute, const SearchBounds& bounds,
                             int64_t limit, std::optional<int> capability);

// Says what needs how much when even the longest pair doesn't fit, and which settings would help.
std::string explain_shortfall(const TrainableModel& trainable, const BatchingConfig& batching, PairShape longest,
                              int64_t limit, std::optional<int> capability);

}  // namespace nmt
