#include "train/timeline.h"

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

std::vector<Limit> limits_at(const Moment& now, const TrainConfig& train) {
  std::vector<Limit> limits;
  if (train.max_step)
    limits.push_back({"max_step", static_cast<double>(now.step) / static_cast<double>(*train.max_step)});
  if (train.max_epochs) limits.push_back({"max_epochs", now.epochs / *train.max_epochs});
  if (train.single_pass) limits.push_back({"single_pass", now.epochs});
  if (train.max_seconds) limits.push_back({"max_time", now.seconds / *train.max_seconds});
  return limits;
}

double in_unit_of(const Period& period, const Moment& moment) {
  return period.in_epochs ? moment.epochs + kRoundingSlack : static_cast<double>(moment.step);
}

}  // namespace

double progress_at(const Moment& now, const TrainConfig& train) {
  double progress = 0;
  for (const Limit& limit : limits_at(now, train)) progress = std::max(progress, limit.share_used);
  return std::min(progress, 1.0);
}

std::optional<std::string> reached_limit(const Moment& now, const TrainConfig& train) {
  for (const Limit& limit : limits_at(now, train)) {
    if (limit.share_used >= 1) return limit.key;
  }
  return std::nullopt;
}

std::optional<double> seconds_left(const Moment& now, const Moment& earlier, const TrainConfig& train) {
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

bool is_due(const Period& interval, const Moment& before, const Moment& after) {
  return std::floor(in_unit_of(interval, after) / interval.amount) >
         std::floor(in_unit_of(interval, before) / interval.amount);
}

size_t stage_at(const Moment& now, const TrainConfig& train) {
  return std::ranges::count_if(train.stages,
                               [&](const Stage& stage) { return stage.start.amount <= in_unit_of(stage.start, now); }) -
         1;
}

}  // namespace nmt
