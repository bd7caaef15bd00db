#pragma once

#include <vector>

#include "autotune/search.h"
#include "base/event.h"
#include "batch/batch.h"
#include "optim/trainable_model.h"

namespace nmt {

// The search's trials, as real passes of the model. They change neither weights nor optimizer state.
class TrainingProbe final : public Probe {
 public:
  // `step` is the update that the search prepares.
  TrainingProbe(TrainableModel& trainable, const BatchingConfig& batching, PairShape longest, bool recompute,
                EventSink emit, int64_t step);

  Trial try_size(int64_t size) override;
  Trial confirm(int64_t size) override;
  void report(const Trial& trial) override;

  int64_t trials_reported() const { return trials_reported_; }

 private:
  Trial measure(int64_t size, const std::function<void()>& work);
  void accumulate(const Batch& batch);

  TrainableModel& trainable_;
  const BatchingConfig& batching_;
  PairShape longest_;
  bool recompute_;
  EventSink emit_;
  int64_t step_;
  int64_t trials_reported_ = 0;
};

// One longest pair, then pairs that are as long as they can be while filling both sides alike.
Batch worst_batch(PairShape longest, BatchLimit size);

// The worst batch, then those of long sources, long targets, and very short pairs.
std::vector<Batch> hard_batches(PairShape longest, BatchLimit size);

}  // namespace nmt
