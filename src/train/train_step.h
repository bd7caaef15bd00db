#pragma once

#include "base/error.h"
#include "distributed/work_shares.h"
#include "optim/trainable_model.h"
#include "report/metrics_log.h"
#include "run/train_state.h"
#include "train/setup.h"

namespace nmt {

// Overflows in a row that end a run. With loss scaling, enough to take the scale from its highest to far below any
// healthy value.
constexpr int64_t kMostOverflows = 5;
constexpr int64_t kMostScaledOverflows = 25;

// Carries out one update: this worker's share of it in as many micro-batches as memory demands, then one step on the
// gradients of all.
class TrainStep {
 public:
  TrainStep(const TrainingSetup& setup, TrainableModel& trainable, MetricsLog& metrics);

  // Makes update state.step + 1, adjusting state.plan if memory is short. Gives nothing, and leaves the weights alone,
  // if a stop signal arrives between any worker's micro-batches. Throws Interruption if no cut fits. `progress` is the
  // run's, from 0 to 1.
  std::optional<TrainingTotals> apply(const Batch& batch, double learning_rate, double progress, TrainState& state);

  // This worker's, if memory doesn't run out.
  int64_t count_micro_batches(const Batch& batch, const BatchPlan& plan) const;

 private:
  struct Failure {
    std::string phase;
    IndexRange pairs;
  };

  // What this worker has accumulated.
  struct Work {
    BatchPlan plan;
    TrainingTotals totals;
    int64_t largest_cost = 0;
    int64_t recovered_retries = 0;  // Of the attempt that went through.
  };

  Batch own_share(const Batch& batch) const;
  Work accumulate_with_replay(const Batch& share, const UpdateScale& scale, const TrainState& state);
  std::optional<Failure> accumulate(const Batch& share, std::span<const IndexRange> micro_batches,
                                    const UpdateScale& scale, const TrainState& state, Work& work);
  void recover(const Batch& share, const Failure& failure, int attempt, int& attempts_alone, int64_t step,
               BatchPlan& plan);
  TrainingTotals add_up(const Batch& batch, const TrainingTotals& own);
  TrainableModel::StepResult step_together(double learning_rate, const UpdateScale& scale, const TrainState& state);
  void note_overflow(const UpdateScale& scale, double loss, TrainState& state);
  void note_success(Work& work);

  const TrainingSetup& setup_;
  const BatchingConfig& batching_;
  TrainableModel& trainable_;
  MetricsLog& metrics_;
  WorkShares shares_;
  std::optional<TokenSampler> sampler_;
  std::optional<TokenSample> sample_;  // Of the update in hand.
  bool has_explained_retries_ = false;
};

}  // namespace nmt
