#include "optim/optimizer.h"

#include <ATen/Parallel.h>

#include "backend/muon.h"

namespace nmt {

int64_t Optimizer::moment_floats(const ParameterGroup& group) const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_.all()) {
    if (parameter.group == &group) total += parameter.stored_size * (takes_muon(parameter) ? 1 : 2);
  }
  return total;
}

// Room for the largest matrix, once for each thread; on a GPU, for enough at a time to fill it.
std::array<int64_t, 2> Optimizer::workspace_shape(c10::DeviceType device) const {
  constexpr int64_t kTogetherOnAGpu = 4;
  int64_t floats = 0;
  for (const Parameter& parameter : parameters_.all()) {
    if (!takes_muon(parameter) || !parameter.trainable()) continue;
    floats = std::max(floats, muon::workspace_floats(parameter.shape[0] / parameter.hidden_blocks, parameter.shape[1],
                                                     parameters_.type()));
  }
  return {device == c10::kCPU ? at::get_num_threads() : kTogetherOnAGpu, floats};
}

int64_t Optimizer::state_bytes(c10::DeviceType device) const {
  const auto [rows, columns] = workspace_shape(device);
  int64_t floats = rows * columns;
  for (const ParameterGroup& group : parameters_.groups()) floats += group.frozen ? 0 : moment_floats(group);
  return floats * int64_t{sizeof(float)};
}

void Optimizer::match_frozen_groups() {
  workspace_.reset();
  for (const ParameterGroup& group : parameters_.groups()) {
    if (group.frozen) state_.erase(group.name);
  }
  for (const ParameterGroup& group : parameters_.groups()) {
    if (group.frozen || state_.contains(group.name)) continue;
    Tensor rest = group.weights.new_zeros({moment_floats(group)});
    const auto take = [&](int64_t size) { return std::exchange(rest, rest.slice(0, size)).narrow(0, 0, size); };
    for (const Parameter& parameter : parameters_.all()) {
      if (parameter.group != &group) continue;
      state_[group.name].moments.push_back(
          {&parameter, take(parameter.stored_size), takes_muon(parameter) ? Tensor() : take(parameter.stored_size)});
    }
  }
  workspace_ = parameters_.weights().new_empty(workspace_shape(parameters_.weights().device().type()));
}

void Optimizer::release() {
  state_.clear();
  workspace_.reset();
}

void Optimizer::step(Backend& backend, double learning_rate, const ClipOrSkip& clip, const Average& average) {
  // `first` counts from the start of all the weights.
  const auto followed = [&](int64_t first, int64_t size) {
    const auto part = [&](const Tensor& all) { return all.defined() ? all.narrow(0, first, size) : Tensor(); };
    return AdamBuffers{.weights = part(parameters_.weights()),
                       .copy = part(parameters_.narrow_copy()),
                       .average = part(average.values)};
  };
  const bool has_followers = parameters_.narrow_copy().defined() || average.values.defined();
  std::map<std::pair<int64_t, double>, std::vector<AdamBuffers>> by_step_and_decay;
  std::vector<AdamBuffers>
      others;  // Adam leaves these weights alone, but their copy or their average may have to follow.
  std::vector<MuonMatrix> matrices;
  for (const ParameterGroup& group : parameters_.groups()) {
    if (group.frozen && average.values.defined())
      others.push_back(followed(group.weights.storage_offset(), group.size));
  }
  for (const auto& [name, state] : state_) {
    for (const auto& [parameter, first, second] : state.moments) {
      AdamBuffers buffers = followed(parameter->value.storage_offset(), parameter->stored_size);
      if (second.defined()) {
        buffers.gradients = parameter->group->gradients.narrow(0, parameter->offset, parameter->stored_size);
        buffers.first_moments = first;
        buffers.second_moments = second;
        by_step_and_decay[{state.steps + 1, parameter->shape.size() == 2 ? config_.weight_decay : 0}].push_back(
            buffers);
        continue;
      }
      if (has_followers) others.push_back(buffers);
      const auto blocks = [&](const Tensor& matrix) { return matrix.chunk(parameter->hidden_blocks); };
      const auto weights = blocks(parameter->value);
      const auto gradients = blocks(parameter->gradient);
      const auto momenta = blocks(parameter->view_of(first));
      for (size_t block = 0; block < weights.size(); ++block)
        matrices.push_back({weights[block], gradients[block], momenta[block]});
    }
  }
  for (const auto& [key, buffers] : by_step_and_decay)
    backend.adam(buffers,
                 {key.first, learning_rate, config_.beta_1, config_.beta_2, config_.epsilon, key.second, average.share},
                 clip);
  if (!matrices.empty())
    backend.muon(matrices, {learning_rate, config_.momentum, config_.weight_decay, parameters_.type(), workspace_},
                 clip);
  if (!others.empty()) backend.adam(others, {.average_share = average.share}, clip);
}

void Optimizer::count_step() {
  for (auto& [group, state] : state_) ++state.steps;
}

}  // namespace nmt
