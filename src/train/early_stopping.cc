#include "train/early_stopping.h"

#include <algorithm>

namespace nmt {
namespace {

// Higher is better.
double merit(const EvalRecord& record, const std::string& metric) {
  return (metric == "loss" || metric == "perplexity" ? -1 : 1) * record.metrics.at(metric);
}

}  // namespace

std::string deciding_metric(const EvalConfig& eval) {
  if (eval.early_stopping) return eval.early_stopping->metric;
  if (eval.export_on_best) return *eval.export_on_best;
  return eval.scorers.empty() ? "loss" : eval.scorers.front();
}

const EvalRecord* best_evaluation(std::span<const EvalRecord> history, const std::string& metric) {
  const EvalRecord* best = nullptr;
  for (const EvalRecord& record : history) {
    if (record.metrics.contains(metric) && (best == nullptr || merit(record, metric) > merit(*best, metric)))
      best = &record;
  }
  return best;
}

bool should_stop_early(std::span<const EvalRecord> history, const EarlyStoppingConfig& config) {
  std::vector<double> merits;
  for (const EvalRecord& record : history) {
    if (record.metrics.contains(config.metric)) merits.push_back(merit(record, config.metric));
  }
  if (std::ssize(merits) <= config.steps || history.back().step < config.min_step) return false;
  const auto recent = merits.end() - config.steps;
  return *std::max_element(recent, merits.end()) <= *std::prev(recent) + config.min_improvement;
}

}  // namespace nmt
