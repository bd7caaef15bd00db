#pragma once

#include "report/run_report.h"
#include "train/evaluator.h"
#include "train/learner.h"

// The summaries that a person reads at the start of training, at each new batch plan, and at each evaluation.
namespace nmt {

void announce_model(const Learner& learner);
void announce_plan(const Config& config, const Learner& learner, const BatchPlan& plan, BatchLimit update,
                   int64_t updates_per_epoch);
void announce_samples(std::span<const SampleTranslation> samples);

}  // namespace nmt
