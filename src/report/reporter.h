#pragma once

#include "eval/evaluator.h"
#include "optim/trainable_model.h"
#include "report/console.h"
#include "report/metrics_log.h"
#include "report/run_report.h"
#include "report/tensorboard.h"

namespace nmt {

// What a run makes for people and other programs: progress, metrics, TensorBoard's events, report.html, the exports and
// the final average. None of it is needed to resume, so a failure is a warning.
class Reporter {
 public:
  // `state` is that of the start.
  Reporter(const Config& config, const Folder& model_dir, const TrainState& state, std::span<const ValidationSet> sets,
           MetricsLog& metrics);

  void add_update(const RunPosition& now, const TrainingTotals& update) { progress_.show_update(now, update); }
  void add_interval(const TrainState& state, const TrainingTotals& interval, const TrainableModel& trainable);
  void add_evaluation(const ValidationSet& set, const Evaluation& evaluation);
  void refresh_report(const Outcome& outcome) { report_.refresh(outcome, reviews_, memory_); }

  // Of the main set.
  std::span<const SampleTranslation> samples() const;

 private:
  const Config& config_;
  MetricsLog& metrics_;
  Progress progress_;
  RunReport report_;
  TensorBoardFile training_events_;
  std::map<std::string, TensorBoardFile> evaluation_events_;  // By set.
  std::vector<Review> reviews_;                               // The latest of each set.
  MemoryUse memory_;
};

// These two do only what is missing, so a run that was killed before them makes up for it.
void export_if_best(const Config& config, const Folder& model_dir, const TrainState& state);
void average_at_end(const Config& config, const Folder& model_dir);

// If that step has an export, and its checkpoint has changed since.
void export_again(const Config& config, const Folder& model_dir, int64_t step);

}  // namespace nmt
