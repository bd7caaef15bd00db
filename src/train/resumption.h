#pragma once

#include "formats/train_state.h"
#include "train/learner.h"
#include "train/training_setup.h"

// Where a start picks up: nowhere, at another model's weights, or in the middle of a run.
namespace nmt {

TrainState starting_state(const TrainingSetup& setup);

void load_starting_tensors(const TrainingInputs& inputs, const TrainState& state, Learner& learner);

}  // namespace nmt
