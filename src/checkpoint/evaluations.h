#pragma once

#include <map>
#include <set>
#include <span>

#include "base/json.h"
#include "checkpoint/store.h"

// The scores that a run has given its checkpoints.
namespace nmt {

struct EvalRecord {
  int64_t step = 0;
  std::map<std::string, double> metrics;
  std::string lower_is_better;  // An external scorer's name, if that holds for it.

  NLOHMANN_DEFINE_TYPE_INTRUSIVE_WITH_DEFAULT(EvalRecord, step, metrics, lower_is_better)
};

// Higher is better.
double merit(const EvalRecord& record, const std::string& metric);

// Each metric's mean over those of one step's records that have it.
EvalRecord mean_of(std::span<const EvalRecord> records);

// The first of the best; null if no evaluation has that metric.
const EvalRecord* best_evaluation(std::span<const EvalRecord> history, const std::string& metric);

// The one that the commands use: the latest if it is as good, and otherwise the best. Null if the latest lacks
// that metric, so that they can't be compared.
const EvalRecord* chosen_evaluation(std::span<const EvalRecord> history, const std::string& metric);

// The steps that are the best by any metric.
std::set<int64_t> best_steps(std::span<const EvalRecord> history);

// The part of a training state that is of use without its run.
struct RunScores {
  std::vector<EvalRecord> evaluations;  // The last is the checkpoint's own.
  std::string deciding_metric;
};

// Nothing unless this very checkpoint was scored.
std::optional<RunScores> scores_in(const Checkpoint& checkpoint);

}  // namespace nmt
