#pragma once

#include "formats/train_state.h"
#include "train/learner.h"

// Between a learner's tensors and a checkpoint's files. Nothing here allocates tensor memory.
namespace nmt {

void save_checkpoint(const Path& model_dir, const Learner& learner, const ModelDescription& description,
                     TrainState& state);

void load_weights(const Checkpoint& checkpoint, const Parameters& parameters);

// See SavedWeights.
void load_weights_to_translate(std::span<const Checkpoint> checkpoints, const Parameters& parameters);

// Groups that were frozen when it was saved keep their fresh state, as does a moving average that it lacks.
void load_optimizer(const Checkpoint& checkpoint, const TrainState& state, Learner& learner);

}  // namespace nmt
