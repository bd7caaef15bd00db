#pragma once

#include "report/run_report.h"
#include "train/evaluator.h"
#include "train/learner.h"

// The summaries that a person reads at the start of training, at each new batch plan, and at each evaluation.
namespace nmt {

void announce_model(const Learner& learner);
void announce_plan(const Config& config, const Learner& learner, const BatchPlan& plan, BatchLimit update,
                   int64_t updates_per_epoch);
// Settings meant for a large corpus can put the first evaluation, or the end of the warm-up, past all useful training.
void warn_of_distant_events(const Config& config, int64_t updates_per_epoch, bool with_eval, bool is_fine_tuning);
void announce_samples(std::span<const SampleTranslation> samples);

}  // namespace nmt
