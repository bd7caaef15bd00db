#include "run/train_state.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"

namespace nmt {

// These names are the checkpoint format. Each has a default, so that a checkpoint from before a field existed loads.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DataCursor, epoch, position)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BatchSizer, ceiling, size, size_before_growth, calm_updates, patience,
                                                recent_retries)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BatchPlan, settings, stage, sizer, recompute, peak_bytes,
                                                searched_update_size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TrainingTotals, updates, pairs, pairs_checksum, target_tokens,
                                                source_tokens, micro_batches, allocator_retries, skipped_updates,
                                                skipped_tokens, loss, seconds, data_wait_seconds, peak_bytes,
                                                learning_rate, gradient_norm)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LossScaler, scale, calm_updates)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TrainState, step, seed, cursor, corpus_pairs, seconds, plan,
                                                loss_scaler, overflows_in_a_row, last_good_step, unreported, optimizer,
                                                optimizer_steps, validation_set, evaluations, evaluation_due, origin,
                                                start_model, other_plans, deciding_metric, export_metric,
                                                previous_checkpoint, stop_steps, kept_steps, penalty_due,
                                                has_epsilon_of_keras)

namespace {

// All that is used as an index, a size or a divisor.
bool is_plausible(const TrainState& state) {
  constexpr int64_t kHuge = int64_t{1} << 40U;
  const auto within = [](int64_t value, int64_t low, int64_t high) { return value >= low && value <= high; };
  const auto is_sound = [&](const BatchPlan& plan) {
    return within(plan.sizer.size, plan.settings.empty() ? 0 : 1, kHuge) && within(plan.searched_update_size, 0, kHuge);
  };
  return within(state.step, 0, kHuge) && within(state.cursor.epoch, 0, kHuge) && within(state.corpus_pairs, 0, kHuge) &&
         within(state.cursor.position, 0, std::max<int64_t>(0, state.corpus_pairs - 1)) && is_sound(state.plan) &&
         std::ranges::all_of(state.other_plans, is_sound) && state.loss_scaler.scale > 0;
}

}  // namespace

void TrainingTotals::add(const TrainingTotals& update) {
  updates += update.updates;
  pairs += update.pairs;
  pairs_checksum += update.pairs_checksum;
  target_tokens += update.target_tokens;
  source_tokens += update.source_tokens;
  micro_batches += update.micro_batches;
  allocator_retries += update.allocator_retries;
  skipped_updates += update.skipped_updates;
  skipped_tokens += update.skipped_tokens;
  loss += update.loss;
  seconds += update.seconds;
  data_wait_seconds += update.data_wait_seconds;
  peak_bytes = std::max(peak_bytes, update.peak_bytes);
  learning_rate = update.learning_rate;
  if (update.skipped_updates < update.updates) gradient_norm = update.gradient_norm;
}

std::set<std::string> TrainState::events_to_redo() const {
  std::set<std::string> events = {"end"};
  if (evaluation_due) events.insert("eval");
  if (unreported.updates > 0) events.insert("train");
  return events;
}

Json to_json(const BatchPlan& plan) { return plan; }
Json to_json(const TrainingTotals& totals) { return totals; }
BatchPlan plan_from_json(const Json& json) { return json; }
TrainingTotals totals_from_json(const Json& json) { return json; }

std::string to_json_text(const TrainState& state) { return Json(state).dump(); }

TrainState state_from_json_text(const std::string& text, const Path& checkpoint) {
  const auto damaged = [&](std::string_view reason) {
    return UserError("the training state in '{}' is damaged ({}). Move that folder away to resume from the one before.",
                     checkpoint.string(), reason);
  };
  try {
    const Json json = parse_json(text);
    if (!json.contains("step") || !json.contains("cursor")) throw damaged("it has no position");
    TrainState state = json.get<TrainState>();
    if (!is_plausible(state)) throw damaged("a number is out of range");
    return state;
  } catch (const nlohmann::json::exception& error) {
    throw damaged(error.what());
  }
}

}  // namespace nmt
