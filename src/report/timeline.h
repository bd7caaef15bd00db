#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "run/train_state.h"

// Where a run stands against the configuration's limits, intervals, stages and early stopping.
namespace nmt {

struct RunPosition {
  int64_t step = 0;
  double epochs = 0;
  double seconds = 0;
};

inline RunPosition position_of(const TrainState& state) { return {state.step, state.epochs(), state.seconds}; }

// The share of the run that is done, by the limit that is nearest; 0 if there is none.
double progress_at(const RunPosition& now, const TrainConfig& train);

// The key of a limit that has been reached.
std::optional<std::string> reached_limit(const RunPosition& now, const TrainConfig& train);

// At the present speed, by the limit that is nearest.
std::optional<double> seconds_left(const RunPosition& now, const RunPosition& earlier, const TrainConfig& train);

// Whether a multiple of `interval` lies in (before, after].
bool is_due(const Period& interval, const RunPosition& before, const RunPosition& after);

size_t stage_at(const RunPosition& now, const BatchingConfig& batching);

// Drops old evaluations that are the best by no metric, so that a checkpoint doesn't grow with its run.
void shorten_history(std::vector<EvalRecord>& history, const EvalConfig& eval);

// OpenNMT-tf's rule: none of the last `steps` evaluations beats the one before them by more than `min_improvement`.
bool should_stop_early(std::span<const EvalRecord> history, const EarlyStoppingConfig& config);

}  // namespace nmt
