#include "optim/adam.h"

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

void Adam::step(Ops& ops, double learning_rate, const StepGate& gate) {
  std::map<int64_t, std::vector<AdamBuffers>> by_steps;
  for (const ParameterGroup& group : parameters_.groups()) {
    if (group.frozen) continue;
    const GroupState& state = state_.at(group.name);
    by_steps[state.steps].push_back({group.weights, group.gradients, state.first_moments, state.second_moments});
  }
  for (const auto& [steps, buffers] : by_steps)
    ops.adam(buffers, {steps + 1, learning_rate, config_.beta_1, config_.beta_2, config_.epsilon, config_.weight_decay},
             gate);
}

void Adam::count_step() {
  for (auto& [group, state] : state_) ++state.steps;
}

}  // namespace nmt
