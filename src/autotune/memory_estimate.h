#pragma once

#include <map>
#include <string>
#include <tuple>

#include "autotune/bounds.h"
#include "optim/trainable_model.h"

namespace nmt {

// Tensor memory for one micro-batch.
struct MemoryEstimate : RestingMemory {
  int64_t activations = 0;

  int64_t total() const { return on_device() + activations; }
  std::string describe() const;
};

struct BatchEstimate {
  int64_t largest = 0;
  bool recompute = false;
};

// Counts the bytes of a dry run: the real forward and backward, on a copy of the model whose tensors have no values.
class MemoryEstimator {
 public:
  // For the groups that are frozen now. `capability` is a GPU's, or none for the CPU.
  MemoryEstimator(const TrainableModel& trainable, std::optional<int> capability);

  bool is_for_gpu() const { return capability_.has_value(); }
  const RestingMemory& resting(Offload level) const { return resting_.at(static_cast<size_t>(level)); }

  // The peak that this micro-batch adds to the resting memory.
  int64_t activation_bytes(const Batch& batch, Retention retention) const;

  // For the worst micro-batch of this size.
  MemoryEstimate estimate(PairShape longest, BatchLimit size, Retention retention, Offload level = Offload::kNone);

  // The largest batch within `limit`. This also decides `recompute: auto`, so that the real search need run only once.
  BatchEstimate largest_batch(Recompute recompute, const SearchBounds& bounds, int64_t limit, Offload level);

 private:
  int64_t count_worst_batch(PairShape longest, BatchLimit size, Retention retention);

  std::optional<int> capability_;
  LossOptions loss_;
  Transformer copy_;
  std::array<RestingMemory, kOffloadNames.size()> resting_;
  std::map<std::tuple<int64_t, int64_t, int64_t, BatchUnit, Retention>, int64_t> counted_;
};

}  // namespace nmt
