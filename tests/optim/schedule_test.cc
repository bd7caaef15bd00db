#include "optim/schedule.h"

#include <gmock/gmock.h>

#include <cmath>

#include "config/config.h"

namespace nmt {
namespace {

double rate(DecayType type, int64_t step, double progress = 0) {
  return Schedule({.learning_rate = 2, .decay_type = type, .warmup = {100}}, 64, 1).rate(step, progress);
}

TEST(Schedule, FollowsOpenNmtsFormulas) {
  for (const int64_t step : {0, 50, 99, 100, 5000}) {
    const auto next = static_cast<double>(step + 1);
    EXPECT_DOUBLE_EQ(rate(DecayType::kConstant, step), 2);
    EXPECT_NEAR(rate(DecayType::kNoam, step),
                2 * std::pow(64, -0.5) * std::min(std::pow(next, -0.5), next * std::pow(100, -1.5)), 1e-12);
    EXPECT_NEAR(rate(DecayType::kInvSqrt, step), next <= 100 ? 2 * next / 100 : 2 * std::sqrt(100 / next), 1e-12);
    EXPECT_NEAR(rate(DecayType::kRsqrt, step), 2 / std::sqrt(std::max(next - 1, 100.0)), 1e-12);
  }
}

TEST(Schedule, CosineAnnealingFollowsOpenNmtsFormula) {
  const Schedule schedule(
      load_config({.assignments = {"params={decay_type: CosineAnnealing, decay_params: {eta_max: 3, "
                                   "eta_min: 1, max_step: 300, warmup_steps: 50}}"}})
          .params.schedule,
      64, 1);
  EXPECT_DOUBLE_EQ(schedule.rate(25, 0), 1.5);
  EXPECT_DOUBLE_EQ(schedule.rate(100, 0), 2.5);
  EXPECT_DOUBLE_EQ(schedule.rate(300, 0), 1);
}

TEST(Schedule, WarmsUpHoldsAndFallsToZero) {
  EXPECT_DOUBLE_EQ(rate(DecayType::kWarmupHoldDecay, 49, 0.049), 1);
  EXPECT_DOUBLE_EQ(rate(DecayType::kWarmupHoldDecay, 500, 0.5), 2);
  EXPECT_DOUBLE_EQ(rate(DecayType::kWarmupHoldDecay, 750, 0.75), 1);
  EXPECT_DOUBLE_EQ(rate(DecayType::kWarmupHoldDecay, 1000, 1), 0);
}

TEST(Schedule, HonoursEpochsOffsetsAndFloors) {
  const Schedule schedule({.learning_rate = 3,
                           .decay_type = DecayType::kInvSqrt,
                           .warmup = {2, true},
                           .initial_learning_rate = 1,
                           .start_decay_steps = 10,
                           .decay_step_duration = 2,
                           .minimum_learning_rate = 0.5},
                          64, 50);
  EXPECT_DOUBLE_EQ(schedule.rate(10 + 2 * 49, 0), 2);
  EXPECT_DOUBLE_EQ(schedule.rate(10 + 2 * 399, 0), 1.5);
  EXPECT_DOUBLE_EQ(schedule.rate(1'000'000, 0), 0.5);
}

}  // namespace
}  // namespace nmt
