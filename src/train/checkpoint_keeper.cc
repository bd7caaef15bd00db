#include "train/checkpoint_keeper.h"

#include "base/log.h"
#include "formats/model_dir.h"
#include "runtime/gpu_failure.h"
#include "train/checkpointing.h"

namespace nmt {
namespace {

std::string name_newest(const Path& model_dir, int64_t last_good_step) {
  for (const int64_t step : checkpoint_steps(model_dir)) {
    if (step <= last_good_step)
      return fmt::format("The last good checkpoint is '{}'.", checkpoint_folder(model_dir, step).string());
  }
  return "No good checkpoint was saved.";
}

}  // namespace

void name_checkpoint_if_gpu_fails(const Path& model_dir, int64_t last_good_step) {
  gpu_failure::set_checkpoint_note([=] { return name_newest(model_dir, last_good_step); });
}

CheckpointKeeper::CheckpointKeeper(const TrainingSetup& setup, const Learner& learner, TrainState& state)
    : setup_(setup),
      learner_(learner),
      state_(state),
      model_dir_(setup.inputs.model_dir),
      last_seen_at_(setup.config.model_dir),
      trusted_step_(state.overflows_in_a_row == 0 ? state.step : 0) {
  if (setup.inputs.start == Start::kResume) saved_step_ = state.step;
  name_checkpoint_if_gpu_fails(last_seen_at_, last_good_step());
}

void CheckpointKeeper::check_folder() {
  if (!setup_.team.is_first() || model_dir_.path() == last_seen_at_) return;
  log::warning("'{}' was moved, so the run goes on in '{}'.", last_seen_at_.string(), model_dir_.path().string());
  last_seen_at_ = model_dir_.path();
}

void CheckpointKeeper::write_new() {
  if (!learner_.has_finite_weights())
    throw Diverged("training diverged by step {}: a weight is no longer a number, so nothing was saved.", state_.step);
  if (saved_step_ && !state_.stop_steps.contains(*saved_step_)) state_.previous_checkpoint = *saved_step_;
  std::erase_if(state_.stop_steps,
                [&](int64_t step) { return step != state_.step && !exists(checkpoint_folder(last_seen_at_, step)); });
  try {
    save_checkpoint(last_seen_at_, learner_, setup_.inputs.model, state_);
  } catch (const RunError&) {
    if (model_dir_.path() == last_seen_at_) throw;
    check_folder();
    save_checkpoint(last_seen_at_, learner_, setup_.inputs.model, state_);
  }
  saved_step_ = state_.step;
}

void CheckpointKeeper::save(bool is_stop) {
  check_folder();
  name_checkpoint_if_gpu_fails(last_seen_at_, last_good_step());
  if (!setup_.team.is_first()) return;
  const Path folder = checkpoint_folder(last_seen_at_, state_.step);
  if (state_.step == 0 && !saved_step_ && exists(folder)) return;  // An imported model.
  if (!is_stop) state_.stop_steps.erase(state_.step);
  if (saved_step_ == state_.step) {
    replace_training_state(folder, to_json_text(state_));
  } else {
    if (is_stop) state_.stop_steps.insert(state_.step);
    write_new();
  }
  may_have_surplus_ = true;
}

void CheckpointKeeper::prune() {
  // A run that may be diverging mustn't push the good checkpoints out.
  if (state_.overflows_in_a_row > 0 || state_.evaluation_due || !std::exchange(may_have_surplus_, false)) return;
  check_folder();
  std::vector<EvalRecord> left = state_.evaluations;
  const std::vector<int64_t> steps = checkpoint_steps(last_seen_at_);
  std::erase_if(left, [&](const EvalRecord& record) {
    return !std::ranges::binary_search(steps, record.step, std::greater<>());
  });
  std::set<int64_t> spared = state_.kept_steps;
  if (const EvalRecord* best = best_evaluation(left, state_.deciding_metric)) spared.insert(best->step);
  prune_checkpoints(last_seen_at_, setup_.config.train.keep_checkpoint_max, spared, state_.stop_steps);
}

void CheckpointKeeper::set_aside_later() const {
  if (!setup_.team.is_first()) return;
  const bool starts_here = exists(checkpoint_folder(model_dir_.path(), state_.step));
  set_aside_checkpoints_after(model_dir_.path(), state_.step);
  set_aside_results_after(model_dir_.path(), starts_here ? state_.step : -1);
}

void CheckpointKeeper::set_aside_diverged() const {
  if (setup_.team.is_first()) set_aside_checkpoints_after(model_dir_.path(), last_good_step());
}

int64_t CheckpointKeeper::last_good_step() const {
  const int64_t step = state_.overflows_in_a_row == 0 ? state_.step : std::max(state_.last_good_step, trusted_step_);
  return is_current_step_bad_ ? std::min(step, std::max<int64_t>(0, state_.step - 1)) : step;
}

std::string CheckpointKeeper::name_last_good() const { return name_newest(model_dir_.path(), last_good_step()); }

}  // namespace nmt
