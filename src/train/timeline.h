#pragma once

#include <optional>
#include <string>

#include "formats/train_state.h"

// Where a run stands against the configuration's limits, intervals and stages.
namespace nmt {

struct Moment {
  int64_t step = 0;
  double epochs = 0;
  double seconds = 0;
};

inline Moment moment_of(const TrainState& state) { return {state.step, state.epochs(), state.seconds}; }

// The share of the run that is done, by the limit that is nearest; 0 if there is none.
double progress_at(const Moment& now, const TrainConfig& train);

// The key of a limit that has been reached.
std::optional<std::string> reached_limit(const Moment& now, const TrainConfig& train);

// At the present speed, by the limit that is nearest.
std::optional<double> seconds_left(const Moment& now, const Moment& earlier, const TrainConfig& train);

// Whether a multiple of `interval` lies in (before, after].
bool is_due(const Period& interval, const Moment& before, const Moment& after);

size_t stage_at(const Moment& now, const TrainConfig& train);

}  // namespace nmt
