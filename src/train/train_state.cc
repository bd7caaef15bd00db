#include "train/train_state.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace nmt {

// These names are the checkpoint format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DataCursor, epoch, position)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BatchSizer, ceiling, size, size_before_growth, calm_updates, patience,
                                   recent_retries)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BatchPlan, settings, stage, sizer, recompute, peak_bytes, searched_update_size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingTotals, updates, pairs, pairs_checksum, target_tokens, micro_batches,
                                   allocator_retries, skipped_updates, skipped_tokens, loss, seconds, peak_bytes,
                                   learning_rate, gradient_norm)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LossScaler, scale, calm_updates)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EvalRecord, step, metrics)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainState, step, seed, cursor, corpus_pairs, seconds, plan, loss_scaler,
                                   overflows_in_a_row, last_good_step, unreported, optimizer, optimizer_steps,
                                   validation_set, evaluations, evaluation_due)

void TrainingTotals::add(const TrainingTotals& update) {
  updates += update.updates;
  pairs += update.pairs;
  pairs_checksum += update.pairs_checksum;
  target_tokens += update.target_tokens;
  micro_batches += update.micro_batches;
  allocator_retries += update.allocator_retries;
  skipped_updates += update.skipped_updates;
  skipped_tokens += update.skipped_tokens;
  loss += update.loss;
  seconds += update.seconds;
  peak_bytes = std::max(peak_bytes, update.peak_bytes);
  learning_rate = update.learning_rate;
  if (update.skipped_updates < update.updates) gradient_norm = update.gradient_norm;
}

std::string to_json_text(const TrainState& state) { return nlohmann::json(state).dump(); }

TrainState state_from_json_text(const std::string& text, const Path& checkpoint) {
  try {
    return nlohmann::json::parse(text).get<TrainState>();
  } catch (const nlohmann::json::exception& error) {
    throw UserError("the training state in '{}' is damaged ({}). Move that folder away to resume from the one before.",
                    checkpoint.string(), error.what());
  }
}

}  // namespace nmt
