#pragma once

#include <span>

#include "formats/train_state.h"

// What the history of evaluations says.
namespace nmt {

// The metric of early stopping, or else that of export_on_best, or else the first scorer, or else the loss.
std::string deciding_metric(const EvalConfig& eval);

// The earliest of the best; null if none has that metric.
const EvalRecord* best_evaluation(std::span<const EvalRecord> history, const std::string& metric);

// OpenNMT-tf's rule: none of the last `steps` evaluations beats the one before them by more than `min_improvement`.
bool should_stop_early(std::span<const EvalRecord> history, const EarlyStoppingConfig& config);

}  // namespace nmt
