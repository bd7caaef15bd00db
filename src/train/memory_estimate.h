#pragma once

#include <string>

#include "model/transformer.h"

namespace nmt {

// Tensor memory for one micro-batch, calculated from the model's shape and its frozen groups.
struct MemoryEstimate {
  int64_t weights = 0;
  int64_t gradients = 0;
  int64_t optimizer = 0;
  int64_t activations = 0;

  int64_t resting() const { return weights + gradients + optimizer; }
  int64_t total() const { return resting() + activations; }
  std::string describe() const;
};

MemoryEstimate estimate_memory(const Transformer& model, int64_t tokens, bool recompute, c10::DeviceType device);

// The most tokens, up to `ceiling`, that the estimate allows within `limit`.
int64_t estimate_largest_batch(const Transformer& model, int64_t limit, int64_t ceiling, bool recompute,
                               c10::DeviceType device);

// Says what needs how much when even the longest pair doesn't fit, and which settings would help.
std::string explain_shortfall(const Transformer& model, const TrainConfig& train, PairShape longest, int64_t limit,
                              c10::DeviceType device);

}  // namespace nmt
