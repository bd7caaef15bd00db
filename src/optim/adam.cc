#include "optim/adam.h"

#include <cmath>

namespace nmt {

void Adam::match_frozen_groups() {
  for (const ParameterGroup& group : parameters_.groups()) {
    if (group.frozen) state_.erase(group.name);
  }
  for (const ParameterGroup& group : parameters_.groups()) {
    if (group.frozen || state_.contains(group.name)) continue;
    const Tensor moments = group.weights.new_zeros({2, group.size});
    state_[group.name] = {moments[0], moments[1]};
  }
}

double Adam::step(Ops& ops, std::optional<double> learning_rate) {
  const double norm = std::sqrt(ops.sum_of_squares(parameters_.gradients()));
  if (!learning_rate || !std::isfinite(norm)) {
    parameters_.gradients().zero_();
    return norm;
  }
  const double clip = config_.global_clipnorm.value_or(HUGE_VAL);
  for (const ParameterGroup& group : parameters_.groups()) {
    if (group.frozen) continue;
    GroupState& state = state_.at(group.name);
    const auto steps = static_cast<double>(++state.steps);
    ops.adam({group.weights, group.gradients, state.first_moments, state.second_moments},
             {.gradient_scale = static_cast<float>(norm > clip ? clip / norm : 1),
              .beta_1 = static_cast<float>(config_.beta_1),
              .beta_2 = static_cast<float>(config_.beta_2),
              .epsilon = static_cast<float>(config_.epsilon),
              .step_size = static_cast<float>(*learning_rate / (1 - std::pow(config_.beta_1, steps))),
              .second_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(config_.beta_2, steps)))});
  }
  return norm;
}

}  // namespace nmt
