#include <gmock/gmock.h>

#include "optim/adam.h"
#include "optim/schedule.h"
#include "support/tensors.h"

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

// Returns the gradients' norm.
double take_step(Adam& adam, const Transformer& model, double learning_rate) {
  const Tensor& gradients = model.parameters().gradients();
  const StepGate gate = adam.gate(gradients.new_empty({}, at::kDouble), 1);
  model.ops().sum_of_squares(gradients, gate.sum_of_squares);
  adam.step(model.ops(), learning_rate, gate);
  const auto sum = gate.sum_of_squares.item<double>();
  if (!gate.skips(sum)) adam.count_step();
  return gate.norm(sum);
}

TEST(Adam, MatchesThePaperWithClipping) {
  const auto model = random_model(test_model_config());
  const Parameters& parameters = model->parameters();
  Adam adam({.beta_1 = 0.8, .beta_2 = 0.95, .epsilon = 1e-3, .global_clipnorm = 5}, parameters);
  adam.match_frozen_groups();
  const Tensor start = parameters.weights().clone();
  const Tensor moved = start.new_zeros(start.sizes(), at::kDouble);
  const Tensor first = moved.clone();
  const Tensor second = moved.clone();
  for (int step = 1; step <= 4; ++step) {
    const Tensor gradient = random_tensor(start.sizes(), step).mul(step % 2 == 0 ? 1 : 1e-3);
    const auto norm = gradient.to(at::kDouble).norm().item<double>();
    parameters.gradients().copy_(gradient);
    EXPECT_NEAR(take_step(adam, *model, 0.01) / norm, 1, 1e-5);
    gradient.mul_(std::min(1.0, 5 / norm));
    first.mul_(0.8).add_(gradient, 0.2);
    second.mul_(0.95).add_(gradient.square(), 0.05);
    moved.sub_(first.div(1 - std::pow(0.8, step)).div(second.div(1 - std::pow(0.95, step)).sqrt().add(1e-3)), 0.01);
  }
  EXPECT_LT(relative_error(parameters.weights().sub(start), moved), 1e-4);
}

TEST(Adam, ANonFiniteStepOnlyClearsTheGradients) {
  const auto model = random_model(test_model_config());
  Adam adam({}, model->parameters());
  adam.match_frozen_groups();
  const Tensor start = model->parameters().weights().clone();
  model->parameters().gradients().fill_(1);

  model->parameters().gradients()[7].fill_(INFINITY);
  take_step(adam, *model, 0.1);
  EXPECT_TRUE(model->parameters().weights().equal(start));
  EXPECT_FALSE(model->parameters().gradients().any().item<bool>());
  for (const auto& [group, state] : adam.state())
    EXPECT_FALSE(state.steps > 0 || state.first_moments.any().item<bool>()) << group;
}

TEST(Adam, AGroupUnfrozenLateTakesAnOrdinaryFirstStep) {
  const auto model = random_model(test_model_config());
  Parameters& parameters = model->parameters();
  Adam adam({}, parameters);
  const auto train = [&](const std::vector<std::string>& frozen, int steps) {
    parameters.freeze(frozen);
    adam.match_frozen_groups();
    parameters.allocate_gradients();
    const Tensor before = parameters.groups().front().weights.clone();
    for (int step = 0; step < steps; ++step) {
      parameters.gradients().fill_(1);
      take_step(adam, *model, 0.01);
    }
    return before.sub(parameters.groups().front().weights).mean().item<double>();
  };
  EXPECT_EQ(train({"embeddings"}, 200), 0);
  EXPECT_FALSE(adam.state().contains("embeddings/source"));
  EXPECT_NEAR(train({}, 1), 0.01, 1e-5);
}

}  // namespace
}  // namespace nmt
