#pragma once

#include "optim/trainable_model.h"
#include "run/train_state.h"
#include "train/setup.h"

// Where a start picks up: nowhere, at another model's weights, or in the middle of a run.
namespace nmt {

TrainState starting_state(const TrainingSetup& setup);

void load_starting_tensors(const TrainingSetup& setup, const TrainState& state, TrainableModel& trainable);

}  // namespace nmt
