#include "optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace nmt {

Schedule::Schedule(const ScheduleConfig& config, int64_t model_width, int64_t updates_per_epoch)
    : config_(config),
      model_width_(static_cast<double>(config.model_dim.value_or(model_width))),
      warmup_steps_(std::max(
          1.0, config.warmup.amount * (config.warmup.in_epochs ? static_cast<double>(updates_per_epoch) : 1))) {}

double Schedule::factor(double step, double progress) const {
  const double warmed = (step + 1) / warmup_steps_;
  switch (config_.decay_type) {
    case DecayType::kNoam:
      return std::min(warmed, 1 / std::sqrt(warmed)) / std::sqrt(model_width_ * warmup_steps_);
    case DecayType::kInvSqrt:
      return std::min(warmed, 1 / std::sqrt(warmed));
    case DecayType::kRsqrt:
      return 1 / std::sqrt(std::max(step, warmup_steps_));
    case DecayType::kWarmupHoldDecay:
      return std::clamp(std::min(warmed, (1 - progress) / config_.decay_fraction), 0.0, 1.0);
    case DecayType::kCosine:
      return is_warming(step)
                 ? step / warmup_steps_
                 : (1 + std::cos(std::numbers::pi * step / static_cast<double>(config_.step_of_lowest))) / 2;
    case DecayType::kConstant:
      break;
  }
  return 1;
}

double Schedule::peak_rate() const {
  const double share = config_.decay_type == DecayType::kCosine ? 1 : factor(warmup_steps_ - 1, 0);
  return std::max(config_.learning_rate.value_or(0) * share, config_.minimum_learning_rate);
}

double Schedule::rate(int64_t step, double progress) const {
  const int64_t decay_step = std::max<int64_t>(0, step - config_.start_decay_steps) / config_.decay_step_duration;
  const double share = factor(static_cast<double>(decay_step), progress);
  double rate = config_.learning_rate.value_or(0) * share;
  if (static_cast<double>(decay_step + 1) <= warmup_steps_) rate += config_.initial_learning_rate * (1 - share);
  if (!is_warming(static_cast<double>(decay_step))) rate += config_.lowest_rate * (1 - share);
  return std::max(rate, config_.minimum_learning_rate);
}

}  // namespace nmt
