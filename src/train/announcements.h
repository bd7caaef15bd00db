#pragma once

#include "report/run_report.h"
#include "train/evaluator.h"
#include "train/learner.h"

// The summaries that a person reads at the start of training, at each new batch plan, and at its end.
namespace nmt {

void announce_model(const Learner& learner);
void announce_plan(const Config& config, const Learner& learner, const BatchPlan& plan, BatchLimit update,
                   int64_t micro_batches, int64_t updates_per_epoch,
                   const Team& team);  // All workers must call this one.
// Settings meant for a large corpus can put the first evaluation, or the end of the warm-up, past all useful training.
void warn_of_distant_events(const Config& config, int64_t updates_per_epoch, bool with_eval, bool is_fine_tuning);
void announce_samples(std::span<const SampleTranslation> samples);

// An event from another worker.
void announce_relayed(const Json& event);

// The best model, whether it was still improving, and the commands to translate, to go on and to export.
// `config_in_force` lies in model_dir.
void announce_end(const Config& config, const RunOptions& options, const Path& config_in_force, const TrainState& state,
                  const std::string& reason);

}  // namespace nmt
