#pragma once

#include "autotune/planner.h"
#include "eval/evaluator.h"
#include "optim/schedule.h"
#include "report/reporter.h"
#include "train/checkpointer.h"
#include "train/rate_check.h"
#include "train/train_step.h"

namespace nmt {

// The training loop, from a fresh model or from a checkpoint. Every worker runs it, and takes the same branches.
class Trainer {
 public:
  explicit Trainer(const TrainingSetup& setup);

  // Returns the exit status.
  int run();

  // For tests, which inject faults from their observer.
  TrainableModel& trainable() { return trainable_; }

 private:
  void start();
  void train();
  void finish();

  void sync_stop_state();
  RunPosition now() const { return position_of(state_); }
  std::optional<std::string> reason_to_end() const;
  std::optional<std::string> reason_to_stop() const;  // That, or a signal.
  Outcome outcome(const std::optional<std::string>& reason) const;
  void enter_stage(size_t stage);
  void resolve_plan();
  bool make_update(UpdateStream& updates);
  void report();
  void save(bool is_stop = false);
  void save_after_failure();
  void evaluate();
  bool was_scorer_stopped();
  std::optional<EvalRecord> trial_score();
  bool load_model_of(int64_t step);
  void rescore_earlier_best();
  bool is_penalty_due() const;
  bool choose_length_penalty(int64_t step);
  void give_the_best_its_penalty();
  EvalRecord evaluate_with(const Evaluator& evaluator, bool is_trial = false);

  const TrainingSetup& setup_;
  const Config& config_;
  const ProcessGroup& workers_;
  TrainState state_;
  double earlier_seconds_;
  int signal_ = 0;  // Like state_.seconds, as of the last sync_stop_state().
  int64_t synced_step_ = -1;
  bool is_save_due_ = false;                  // At this step, in an unbroken run too.
  bool holds_other_weights_ = false;          // A checkpoint's, which have no moving average to swap in.
  std::optional<int64_t> step_with_penalty_;  // The one whose length penalty this start has chosen.
  std::string config_in_force_;               // Its name in model_dir.
  MetricsLog metrics_;
  TrainableModel trainable_;
  LoadedModel live_model_{trainable_.model(), setup_.inputs.model};
  Checkpointer checkpoints_;
  BatchPlanner planner_;
  TrainStep train_step_;
  LossWatch loss_watch_;
  std::vector<Evaluator> evaluators_;
  std::unique_ptr<Schedule> schedule_;
  std::unique_ptr<Reporter> reporter_;  // Only the first worker has one.
};

}  // namespace nmt
