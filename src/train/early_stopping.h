#pragma once

#include <span>

#include "data/validation_set.h"
#include "formats/train_state.h"
#include "text/text_codec.h"

// What the history of evaluations says.
namespace nmt {

// The metric of early stopping, or else that of export_on_best, or else the first scorer that means something, or else
// the loss.
std::string deciding_metric(const EvalConfig& eval);

// Finds the scorers that mean nothing on the main validation set, and lets another metric decide in their place.
void replace_meaningless_metrics(EvalConfig& eval, const ValidationSet& set, const TextCodec& codec);

// Drops old evaluations that are the best by no metric, so that a checkpoint doesn't grow with its run.
void shorten_history(std::vector<EvalRecord>& history, const EvalConfig& eval);

// OpenNMT-tf's rule: none of the last `steps` evaluations beats the one before them by more than `min_improvement`.
bool should_stop_early(std::span<const EvalRecord> history, const EarlyStoppingConfig& config);

}  // namespace nmt
