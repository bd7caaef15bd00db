#include "checkpoint/evaluations.h"

namespace nmt {
namespace {

// A BLEU below 1 comes from a few signs and names that match by chance, so the loss ranks those.
double standing(const EvalRecord& record, const std::string& metric) {
  const bool is_noise = metric == "bleu" && record.metrics.at(metric) < 1 && record.metrics.contains("loss");
  return merit(record, is_noise ? "loss" : metric);
}

}  // namespace

double merit(const EvalRecord& record, const std::string& metric) {
  const bool is_cost =
      metric == "loss" || metric == "perplexity" || metric == "ter" || metric == record.lower_is_better;
  return (is_cost ? -1 : 1) * record.metrics.at(metric);
}

EvalRecord mean_of(std::span<const EvalRecord> records) {
  EvalRecord mean{records.front().step, {}, records.front().lower_is_better};
  std::map<std::string, double> counts;
  for (const EvalRecord& record : records) {
    for (const auto& [metric, value] : record.metrics)
      mean.metrics[metric] += (value - mean.metrics[metric]) / ++counts[metric];
  }
  return mean;
}

const EvalRecord* best_evaluation(std::span<const EvalRecord> history, const std::string& metric) {
  const EvalRecord* best = nullptr;
  for (const EvalRecord& record : history) {
    if (record.metrics.contains(metric) && (best == nullptr || standing(record, metric) > standing(*best, metric)))
      best = &record;
  }
  return best;
}

const EvalRecord* chosen_evaluation(std::span<const EvalRecord> history, const std::string& metric) {
  const EvalRecord* best = best_evaluation(history, metric);
  if (best == nullptr) return nullptr;
  const EvalRecord& latest = history.back();
  if (!latest.metrics.contains(metric)) return nullptr;
  return standing(latest, metric) < standing(*best, metric) ? best : &latest;
}

std::set<int64_t> best_steps(std::span<const EvalRecord> history) {
  std::set<std::string> metrics;
  for (const EvalRecord& record : history) {
    for (const auto& entry : record.metrics) metrics.insert(entry.first);
  }
  std::set<int64_t> steps;
  for (const std::string& metric : metrics) steps.insert(best_evaluation(history, metric)->step);
  return steps;
}

std::optional<RunScores> scores_in(const Checkpoint& checkpoint) {
  try {
    const Json state = parse_json(checkpoint.training_state);
    RunScores scores{state.at("evaluations"), state.value("deciding_metric", "")};
    if (!scores.evaluations.empty() && scores.evaluations.back().step == checkpoint.step) return scores;
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): only resuming needs a sound state, and says so.
  }
  return std::nullopt;
}

}  // namespace nmt
