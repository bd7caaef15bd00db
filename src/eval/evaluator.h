#pragma once

#include "base/event.h"
#include "checkpoint/evaluations.h"
#include "config/config.h"
#include "data/validation_set.h"
#include "distributed/process_group.h"
#include "eval/notice_log.h"
#include "scoring/references.h"
#include "text/protected_tokens.h"
#include "translate/loaded_model.h"

namespace nmt {

struct Evaluation {
  EvalRecord record;
  Event event;
  std::vector<std::string> predictions;    // Empty if nothing needed them.
  const References* references = nullptr;  // The evaluator's, and how they were scored against.
  ScoringConfig scoring;
  std::vector<TermScore::Missed> missed_terms;
};

// Scores a model on the validation set. No line is dropped: a batch that doesn't fit is split.
// Of N workers, each takes every Nth line, and all get the same result.
class Evaluator {
 public:
  Evaluator(const Config& config, const LoadedModel& model, const ValidationSet& set, const ProcessGroup& workers = {});

  const ValidationSet& set() const { return set_; }

  // From then on it translates with the glossary and the memory. Those are for one pair of languages and one client,
  // so only the main set gets them. No match is taken from `held_out`.
  void follow_client(std::span<const ValidationSet> held_out);

  void set_length_penalty(double penalty) { options_.length_penalty = penalty; }

  // Tries the longest line at the longest output, so that a set that can't fit is refused before training.
  void check_memory() const;

  // Throws Diverged, on every worker, if the model computes what is not a number.
  Evaluation score(int64_t step, const SplitListener& on_split) const;
  // Also logs the scores.
  Evaluation evaluate(int64_t step, const SplitListener& on_split) const;

  // If the configuration asks for that. `label` ends the file's name: the step, for a checkpoint of this model_dir.
  void save_predictions(const Folder& model_dir, const std::string& label, const Evaluation& evaluation) const;

 private:
  double mean_loss(const SplitListener& on_split) const;
  std::vector<std::string> predict(const SplitListener& on_split) const;
  void add_score(const std::string& scorer, const Lines& hypotheses, Evaluation& result) const;
  std::optional<double> score_externally(const ExternalScorerConfig& scorer, const Lines& predictions) const;
  void warn_of_set() const;
  NoticeLog notice_log() const;
  bool is_own(size_t line) const { return static_cast<int>(line % workers_.size()) == workers_.rank(); }
  bool needs_predictions() const { return !config_.eval.scorers.empty() || config_.eval.save_eval_predictions; }

  const Config& config_;
  const LoadedModel& model_;
  TranslateOptions options_;
  const ValidationSet& set_;
  ProcessGroup workers_;
  Masker masker_;
  References references_;
  ScoringConfig scoring_;
  TagScorer tags_;
  ClientWords client_;
  std::vector<std::string> translates_with_;  // See InferConfig::files_in_use().
  Batch pairs_;                               // This worker's, numbered by line.
};

}  // namespace nmt
