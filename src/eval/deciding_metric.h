#pragma once

#include "config/config.h"
#include "data/validation_set.h"
#include "text/pipeline.h"

// Which metric says that one checkpoint is better than another.
namespace nmt {

// The metric of early stopping, or else that of export_on_best, or else the first scorer that means something, or else
// the loss.
std::string deciding_metric(const EvalConfig& eval);

// That one if it is a scorer, or else the first that means something. Empty if there is none.
std::string metric_of_translations(const EvalConfig& eval);

// Settles how the main validation set is scored. Finds the scorers that mean nothing on it, and lets another metric
// decide in their place.
void fit_metrics_to_main_set(EvalConfig& eval, const ValidationSet& set, const TextPipeline& pipeline);

}  // namespace nmt
