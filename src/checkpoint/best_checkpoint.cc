#include "checkpoint/best_checkpoint.h"

#include "base/error.h"
#include "base/log.h"
#include "checkpoint/evaluations.h"

namespace nmt {
namespace {

// Those of the latest checkpoint. Nothing if `path` holds no run, or can't be opened: opening it will say why.
std::optional<RunScores> scores_of_run(const Path& path) {
  try {
    const log::Silence silence;
    const Checkpoint latest = open_checkpoint(path, CheckpointUse::kDescribe);
    return latest.folder == checkpoint_folder(path, latest.step) ? scores_in(latest) : std::nullopt;
  } catch (const UserError&) {
    return std::nullopt;
  }
}

}  // namespace

Checkpoint open_best_checkpoint(const Path& path, bool wants_latest, CheckpointUse use) {
  const std::optional<RunScores> run = wants_latest ? std::nullopt : scores_of_run(path);
  if (!run) return open_checkpoint(path, use);
  const std::string& metric = run->deciding_metric;
  const EvalRecord* best = chosen_evaluation(run->evaluations, metric);
  const EvalRecord& latest = run->evaluations.back();
  if (best == nullptr || best == &latest || !exists(checkpoint_folder(path, best->step)))
    return open_checkpoint(path, use);
  try {
    Checkpoint checkpoint = open_checkpoint(checkpoint_folder(path, best->step), use);
    log::info("Using the best checkpoint, '{}', with {} {:.2f}. The latest, step {}, has {:.2f}; --latest takes that.",
              checkpoint.folder.string(), metric, best->metrics.at(metric), latest.step, latest.metrics.at(metric));
    return checkpoint;
  } catch (const UserError& error) {
    log::warning("{} It was the best one, so the latest takes its place.", error.what());
    return open_checkpoint(path, use);
  }
}

}  // namespace nmt
