#pragma once

#include "base/stopwatch.h"
#include "data/validation_set.h"
#include "dist/tensor_exchange.h"
#include "runtime/device.h"
#include "train/inputs.h"
#include "train/phase_observer.h"

namespace nmt {

// What one start of `train` is given. None of it changes while it trains.
struct TrainingSetup {
  const Config& config;
  const RunOptions& options;
  const Device& device;
  const TrainingInputs& inputs;
  const Team& team;
  TensorExchange* exchange = nullptr;         // Null for a worker on its own.
  std::span<const ValidationSet> validation;  // Empty for a run without evaluation.
  Stopwatch since_start;                      // Counts towards `max_time`.
  PhaseObserver observer;

  void enter_phase(int64_t step, std::string_view phase) const {
    team.set_activity(phase == "save" ? "while saving. Check the disk."
                                      : "while computing. Check its device and disks.");
    if (observer) observer(step, phase);
  }
};

}  // namespace nmt
