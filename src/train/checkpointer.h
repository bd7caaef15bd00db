#pragma once

#include "optim/trainable_model.h"
#include "run/train_state.h"
#include "train/setup.h"

namespace nmt {

// From now on, a failure of the GPU names the newest checkpoint up to this step as the last good one.
void name_checkpoint_if_gpu_fails(const Path& model_dir, int64_t last_good_step = INT64_MAX);

// Decides what a run's model_dir keeps: saves, prunes, and knows which checkpoints a divergence has spoilt.
// On any worker but the first, it changes no file.
class Checkpointer {
 public:
  // `state` is that of the start, and stays the run's.
  Checkpointer(const TrainingSetup& setup, const TrainableModel& trainable, TrainState& state);

  bool has_saved() const { return saved_step_.has_value(); }

  // Throws Diverged rather than save a weight that is no number. `is_stop` says that an unbroken run wouldn't save
  // here.
  void save(bool is_stop = false);

  // Call once an update or an evaluation has shown that the last checkpoint is sound, or the run has ended.
  void prune();

  // Follows model_dir if it was moved. Throws if it is gone.
  void check_folder();

  // Call before the first step.
  void check_disk_space() const;

  // Makes room for what this start will write.
  void set_aside_later() const;

  // In the checkpoint of that step, which has been saved.
  void set_length_penalty(int64_t step, double penalty);

  void blame_current_step() { is_current_step_bad_ = true; }
  void set_aside_diverged() const;
  std::string name_last_good() const;  // A sentence.

 private:
  void write_new();
  void write_files();
  int64_t last_good_step() const;

  const TrainingSetup& setup_;
  const TrainableModel& trainable_;
  TrainState& state_;
  const Folder& model_dir_;
  Path last_seen_at_;
  int64_t trusted_step_;  // Overflows don't blame the checkpoint that this start found: its settings may be at fault.
  std::string frozen_file_;  // Its name in model_dir, once it is there.
  std::optional<int64_t> saved_step_;
  bool may_have_surplus_ = false;
  bool is_current_step_bad_ = false;
};

// Groups that were frozen when it was saved keep their fresh state, as does a moving average that it lacks.
void load_optimizer(const Checkpoint& checkpoint, const TrainState& state, TrainableModel& trainable);

}  // namespace nmt
