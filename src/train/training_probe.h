#pragma once

#include "budget/search.h"
#include "formats/metrics_log.h"
#include "train/learner.h"

namespace nmt {

// The search's trials, as real passes of the learner. They change neither weights nor optimizer state.
class TrainingProbe final : public Probe {
 public:
  // `step` is the update that the search prepares.
  TrainingProbe(Learner& learner, const TrainConfig& train, PairShape longest, bool recompute, MetricsLog& metrics,
                int64_t step);

  Trial try_size(int64_t size) override;
  Trial confirm(int64_t size) override;
  void report(const Trial& trial) override;

  int64_t trials_reported() const { return trials_reported_; }

 private:
  Trial measure(int64_t size, const std::function<void()>& work);
  void accumulate(const Batch& batch);

  Learner& learner_;
  const TrainConfig& train_;
  PairShape longest_;
  bool recompute_;
  MetricsLog& metrics_;
  int64_t step_;
  int64_t trials_reported_ = 0;
};

}  // namespace nmt
