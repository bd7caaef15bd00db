#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/event.h"
#include "config/config.h"
#include "run/train_state.h"

namespace nmt {

// Where a run stands, in the words that the console and report.html share.
struct Outcome {
  std::string position;
  std::string verdict;  // The best checkpoint, and whether the model is still improving. Empty before an evaluation.
  int64_t best_step = 0;

  // Shell commands. Empty where they are not known, and `go_on` also while the run goes on.
  std::string translate;
  std::string export_model;
  std::string go_on;
};

// `config_in_force` lies in model_dir. `reason` is why the run has stopped, if it has.
Outcome outcome_of(const Config& config, const RunOptions& options, const Path& config_in_force,
                   const TrainState& state, const std::optional<std::string>& reason);

Event end_event(const Outcome& outcome, const TrainState& state, const std::string& reason);

}  // namespace nmt
