#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "autotune/batch_sizer.h"
#include "base/json.h"
#include "base/random.h"
#include "checkpoint/evaluations.h"
#include "data/update_stream.h"
#include "optim/loss_scaler.h"

namespace nmt {

// Sums over one update, or over all since the last `train` event.
struct TrainingTotals {
  int64_t updates = 0;
  int64_t pairs = 0;
  uint32_t pairs_checksum = 0;  // Of which pairs went into which update.
  int64_t target_tokens = 0;
  int64_t source_tokens = 0;
  int64_t micro_batches = 0;
  int64_t allocator_retries = 0;
  int64_t skipped_updates = 0;
  int64_t skipped_tokens = 0;  // These are left out of the loss.
  double loss = 0;
  double seconds = 0;
  double data_wait_seconds = 0;  // Part of `seconds`.
  int64_t peak_bytes = 0;        // The highest.
  double learning_rate = 0;      // The latest.
  double gradient_norm = 0;      // The latest.

  double mean_loss() const { return loss / static_cast<double>(target_tokens - skipped_tokens); }
  void add(const TrainingTotals& update);
};

// All that a resumed run needs, besides tensors. Randomness is derived from the seed and the step.
struct TrainState {
  int64_t step = 0;
  uint64_t seed = kDefaultSeed;
  std::string origin;       // A fingerprint of the --checkpoint_path that the run started from, if any.
  std::string start_model;  // That checkpoint's own fingerprint.
  DataCursor cursor;
  int64_t corpus_pairs = 0;  // The size that the cursor refers to.
  double seconds = 0;        // Over all starts.
  BatchPlan plan;
  std::vector<BatchPlan> other_plans;  // Those of workers 1 and up.
  LossScaler loss_scaler;
  int64_t overflows_in_a_row = 0;
  int64_t last_good_step = 0;  // While they last: the latest step whose weights are not under suspicion.
  TrainingTotals unreported;
  std::string optimizer;
  bool has_epsilon_of_keras = false;               // The run began in OpenNMT-tf.
  std::map<std::string, int64_t> optimizer_steps;  // By parameter group.
  std::string validation_set;                      // A fingerprint of what the evaluations scored.
  std::vector<EvalRecord> evaluations;             // The latest, and the best.
  bool evaluation_due = false;                     // Saved, but not yet scored.
  bool penalty_due = false;                        // The best model has yet to get its length penalty.
  std::string deciding_metric;                     // With the next, as at the last start.
  std::string export_metric;

  // Steps of checkpoints.
  int64_t previous_checkpoint = -1;  // The one before this, leaving out stops.
  std::set<int64_t> stop_steps;      // Saved only because the run was stopped. An unbroken run lacks these.
  std::set<int64_t> kept_steps;      // The best by an earlier metric or validation set. Their exports are kept too.
  std::optional<int64_t> step_to_rescore;  // Not saved: the best by scores that this start has had to drop.

  double epochs() const { return cursor.epochs(corpus_pairs); }
  bool is_scored() const { return !evaluations.empty() && evaluations.back().step == step; }
  std::set<std::string> events_to_redo() const;  // Those of this step that a resumed run will write again.
};

std::string to_json_text(const TrainState& state);
TrainState state_from_json_text(const std::string& text, const Path& checkpoint);

// For messages between workers.
Json to_json(const BatchPlan& plan);
Json to_json(const TrainingTotals& totals);
BatchPlan plan_from_json(const Json& json);
TrainingTotals totals_from_json(const Json& json);

}  // namespace nmt
