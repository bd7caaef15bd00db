#include "train/checkpoint_keeper.h"

#include "runtime/gpu_failure.h"
#include "train/checkpointing.h"
#include "train/early_stopping.h"
#include "train/updater.h"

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
      model_dir_(setup.config.model_dir),
      trusted_step_(state.overflows_in_a_row == 0 ? state.step : 0) {
  if (setup.inputs.start == Start::kResume) saved_step_ = state.step;
  name_checkpoint_if_gpu_fails(model_dir_, last_good_step());
}

void CheckpointKeeper::save() {
  name_checkpoint_if_gpu_fails(model_dir_, last_good_step());
  if (!setup_.team.is_first()) return;
  const Path folder = checkpoint_folder(model_dir_, state_.step);
  if (state_.step == 0 && !saved_step_ && exists(folder)) return;  // An imported model.
  if (saved_step_ == state_.step) {
    replace_training_state(folder, to_json_text(state_));
  } else {
    if (!learner_.has_finite_weights())
      throw Diverged("training diverged by step {}: a weight is no longer a number, so nothing was saved.",
                     state_.step);
    save_checkpoint(model_dir_, learner_, setup_.inputs.model.codec, state_);
    saved_step_ = state_.step;
  }
  if (state_.overflows_in_a_row > 0) return;  // A run that may be diverging mustn't push the good checkpoints out.
  const EvalRecord* best = best_evaluation(state_.evaluations, deciding_metric(setup_.config.eval));
  prune_checkpoints(model_dir_, setup_.config.train.keep_checkpoint_max,
                    best != nullptr ? std::optional(best->step) : std::nullopt);
}

void CheckpointKeeper::set_aside_later() const {
  if (setup_.team.is_first()) set_aside_checkpoints_after(model_dir_, state_.step);
}

void CheckpointKeeper::set_aside_diverged() const {
  if (setup_.team.is_first()) set_aside_checkpoints_after(model_dir_, last_good_step());
}

int64_t CheckpointKeeper::last_good_step() const {
  return state_.overflows_in_a_row == 0 ? state_.step : std::max(state_.last_good_step, trusted_step_);
}

std::string CheckpointKeeper::name_last_good() const { return name_newest(model_dir_, last_good_step()); }

}  // namespace nmt
