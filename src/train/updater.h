#pragma once

#include "base/error.h"
#include "formats/metrics_log.h"
#include "formats/train_state.h"
#include "train/commands.h"
#include "train/learner.h"

namespace nmt {

// Every attempt at an update ran out of memory. The weights are still those of the update before.
class MemoryExhausted : public RunError {
 public:
  using RunError::RunError;
};

// Overflows in a row that end a run. With loss scaling, enough to take the scale from its highest to far below any
// healthy value.
constexpr int64_t kMostOverflows = 5;
constexpr int64_t kMostScaledOverflows = 25;

// The weights are no longer fit to save.
class Diverged : public RunError {
 public:
  using RunError::RunError;
};

// Carries out one update, in as many micro-batches as memory demands.
class Updater {
 public:
  Updater(const TrainConfig& train, Learner& learner, MetricsLog& metrics, const PhaseObserver& observer)
      : train_(train), learner_(learner), metrics_(metrics), observer_(observer) {}

  // Makes update state.step + 1, adjusting state.plan if memory is short. Gives nothing, and leaves the weights alone,
  // if a stop signal arrives between its micro-batches.
  std::optional<TrainingTotals> apply(const Batch& batch, double learning_rate, TrainState& state);

 private:
  struct Failure {
    std::string phase;
    IndexRange pairs;
  };

  std::optional<Failure> accumulate(const Batch& batch, std::span<const IndexRange> pieces, const TrainState& state,
                                    bool recompute, TrainingTotals& totals);
  void recover(const Batch& batch, const Failure& failure, int attempt, int& attempts_alone, int64_t step,
               BatchPlan& plan);
  UpdateScale scale_of(const Batch& batch, const TrainState& state) const;
  void note_overflow(const UpdateScale& scale, double loss, TrainState& state);
  void note_success(int64_t largest_cost, int64_t recovered_retries, BatchSizer& sizer);

  const TrainConfig& train_;
  Learner& learner_;
  MetricsLog& metrics_;
  const PhaseObserver& observer_;
  bool has_explained_retries_ = false;
};

}  // namespace nmt
