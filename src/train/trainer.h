#pragma once

#include "base/stopwatch.h"
#include "optim/schedule.h"
#include "train/batch_planner.h"
#include "train/evaluator.h"
#include "train/progress.h"
#include "train/publisher.h"
#include "train/updater.h"

namespace nmt {

// The training loop, from a fresh model or from a checkpoint.
class Trainer {
 public:
  // `validation` is empty for a run without evaluation. `since_start` counts towards `max_time`.
  Trainer(const Config& config, const RunOptions& options, const Device& device, const TrainingInputs& inputs,
          std::span<const ValidationSet> validation, Stopwatch since_start, PhaseObserver observer);

  // Returns the exit status.
  int run();

  // For tests, which inject faults from their observer.
  Learner& learner() { return learner_; }

 private:
  void restore_state(const RunOptions& options);
  void start();
  void load_tensors();
  void train();
  void finish(const std::string& reason);

  Moment now() const;
  std::optional<std::string> reason_to_stop() const;
  int64_t last_good_step() const;
  std::string last_good_checkpoint() const;
  void enter_stage(size_t stage);
  void settle_plan();
  bool make_update(UpdateStream& updates);
  void report();
  void save();
  Evaluation score_weights(const Evaluator& evaluator);  // Or their moving average.
  void evaluate();

  const Config& config_;
  const TrainingInputs& inputs_;
  std::span<const ValidationSet> validation_;
  Stopwatch since_start_;
  PhaseObserver observer_;
  TrainState state_;
  double earlier_seconds_ = 0;
  int64_t trusted_step_ =
      0;  // Overflows don't blame the checkpoint that this start found: its settings may be at fault.
  std::optional<int64_t> saved_step_;
  MetricsLog metrics_;
  Learner learner_;
  BatchPlanner planner_;
  Updater updater_;
  std::vector<Evaluator> evaluators_;
  std::unique_ptr<Schedule> schedule_;
  std::unique_ptr<Progress> progress_;
  std::unique_ptr<Publisher> publisher_;
};

}  // namespace nmt
