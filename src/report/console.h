#pragma once

#include "base/stopwatch.h"
#include "eval/evaluator.h"
#include "optim/trainable_model.h"
#include "report/outcome.h"
#include "report/review.h"
#include "report/timeline.h"
#include "run/train_state.h"

// The summaries that a person reads at the start of training, at each new batch plan, and at its end.
namespace nmt {

void announce_model(const TrainableModel& trainable);
void announce_plan(const Config& config, const TrainableModel& trainable, const BatchPlan& plan, BatchLimit update,
                   int64_t micro_batches, int64_t updates_per_epoch,
                   const ProcessGroup& workers);  // All workers must call this one.
// Settings meant for a large corpus can put the first evaluation, or the end of the warm-up, past all useful training.
void warn_of_distant_events(const Config& config, int64_t updates_per_epoch, bool with_eval, bool is_fine_tuning);
void announce_samples(std::span<const SampleTranslation> samples);

// An event from another worker.
void announce_relayed(const Json& event);

void announce_end(const Outcome& outcome);

// Shows how training goes: a bar on a terminal, and plain lines everywhere.
class Progress {
 public:
  Progress(const TrainConfig& train, const RunPosition& start) : train_(train), start_(start) {}
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show_update(const RunPosition& now, const TrainingTotals& update);
  void show_summary(const RunPosition& now, const TrainingTotals& interval);

 private:
  std::string describe(const RunPosition& now, const TrainingTotals& totals) const;

  const TrainConfig& train_;
  RunPosition start_;
  TrainingTotals unshown_;
  Stopwatch since_shown_;
};

}  // namespace nmt
