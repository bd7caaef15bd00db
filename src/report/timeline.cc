#include "report/timeline.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace nmt {
namespace {

constexpr double kRoundingSlack = 1e-9;  // 0.3 epochs are three times 0.1.

struct Limit {
  const char* key;
  double share_used;
};

std::vector<Limit> limits_at(const RunPosition& now, const TrainConfig& train) {
  std::vector<Limit> limits;
  if (train.max_step)
    limits.push_back({"max_step", static_cast<double>(now.step) / static_cast<double>(*train.max_step)});
  if (train.max_epochs) limits.push_back({"max_epochs", now.epochs / *train.max_epochs});
  if (train.single_pass) limits.push_back({"single_pass", now.epochs});
  if (train.max_seconds) limits.push_back({"max_time", now.seconds / *train.max_seconds});
  return limits;
}

double in_unit_of(const Period& period, const RunPosition& moment) {
  return period.in_epochs ? moment.epochs + kRoundingSlack : static_cast<double>(moment.step);
}

}  // namespace

double progress_at(const RunPosition& now, const TrainConfig& train) {
  double progress = 0;
  for (const Limit& limit : limits_at(now, train)) progress = std::max(progress, limit.share_used);
  return std::min(progress, 1.0);
}

std::optional<std::string> reached_limit(const RunPosition& now, const TrainConfig& train) {
  for (const Limit& limit : limits_at(now, train)) {
    if (limit.share_used >= 1) return limit.key;
  }
  return std::nullopt;
}

std::optional<double> seconds_left(const RunPosition& now, const RunPosition& earlier, const TrainConfig& train) {
  const auto present = limits_at(now, train);
  const auto past = limits_at(earlier, train);
  std::optional<double> least;
  for (size_t i = 0; i < present.size(); ++i) {
    const double gained = present[i].share_used - past[i].share_used;
    if (gained <= 0) continue;
    const double left = std::max(0.0, 1 - present[i].share_used) / gained * (now.seconds - earlier.seconds);
    least = std::min(left, least.value_or(left));
  }
  return least;
}

bool is_due(const Period& interval, const RunPosition& before, const RunPosition& after) {
  return std::floor(in_unit_of(interval, after) / interval.amount) >
         std::floor(in_unit_of(interval, before) / interval.amount);
}

size_t stage_at(const RunPosition& now, const BatchingConfig& batching) {
  return std::ranges::count_if(batching.stages,
                               [&](const Stage& stage) { return stage.start.amount <= in_unit_of(stage.start, now); }) -
         1;
}

void shorten_history(std::vector<EvalRecord>& history, const EvalConfig& eval) {
  constexpr int64_t kLatestKept = 200;
  const int64_t kept = std::max(kLatestKept, eval.early_stopping ? eval.early_stopping->steps + 1 : 0);
  if (std::ssize(history) <= kept) return;
  const int64_t first_kept = history.end()[-kept].step;
  const std::set<int64_t> best = best_steps(history);
  std::erase_if(history,
                [&](const EvalRecord& record) { return record.step < first_kept && !best.contains(record.step); });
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
