#include "optim/optimizer.h"

#include <ATen/Parallel.h>
#include <ATen/ops/zeros.h>

#include "backend/muon.h"
#include "base/random.h"

namespace nmt {

namespace {

constexpr int64_t kRowsOfALargeTable = 30'000;  // In a smaller one, few rows stay unused for long.

// The room for one moment's codes and for its scales, in floats. Each takes whole cache lines.
std::array<int64_t, 2> floats_of_moment(NumberFormat format, int64_t size) {
  constexpr int64_t kLine = 16;
  return {divide_rounding_up(size * bytes_of_number(format), kLine * int64_t{sizeof(float)}) * kLine,
          divide_rounding_up(count_scales(format, size, size), kLine) * kLine};
}

StoredTensor take_moment(Tensor& rest, NumberFormat format, int64_t size) {
  const auto take = [&](int64_t floats) { return std::exchange(rest, rest.slice(0, floats)).narrow(0, 0, floats); };
  const auto [codes, scales] = floats_of_moment(format, size);
  StoredTensor moment = take(codes).view(type_of_codes(format)).narrow(0, 0, size);
  if (scales > 0) moment.scales = take(scales).narrow(0, 0, count_scales(format, size, size));
  return moment;
}

// The kernels count blocks on from the key's low half.
uint64_t key_of_run(const ParameterStep& part, uint64_t rounding_key) {
  const uint64_t key = hash_bytes(part.parameter->name, rounding_key);
  return (key & ~uint64_t{UINT32_MAX}) | static_cast<uint32_t>(key + part.first_number / kMomentBlock);
}

}  // namespace

// One step's calls of the backend.
struct Optimizer::Work {
  // What differs between the calls of Adam.
  struct Kind {
    int64_t step;
    double weight_decay;
    bool lets_rest;

    auto operator<=>(const Kind&) const = default;
  };

  std::map<Kind, std::vector<AdamBuffers>> adam;
  std::map<Kind, std::vector<CompactBuffers>> compact_adam;
  std::vector<MuonMatrix> muon;
  std::vector<CompactBuffers> compact_muon;
  std::vector<MuonMatrix> directions;  // Of those.
  std::vector<AdamBuffers> followers;  // Adam leaves these weights alone, but their copy or their average must follow.
};

std::vector<NumberFormat> Optimizer::moment_formats(const Parameter& parameter) const {
  std::vector formats = {NumberFormat::kFloat32, NumberFormat::kFloat32};
  if (config_.storage.moments_in_8_bits && parameter.is_matrix())
    formats = {NumberFormat::kSignedMoment, NumberFormat::kUnsignedMoment};
  if (takes_muon(parameter)) formats.pop_back();
  return parameter.trainable() ? formats : std::vector<NumberFormat>();
}

int64_t Optimizer::moment_bytes(const Parameter& parameter) const {
  int64_t total = 0;
  for (const NumberFormat format : moment_formats(parameter)) {
    const auto [codes, scales] = floats_of_moment(format, parameter.stored_size);
    total += (codes + scales) * int64_t{sizeof(float)};
  }
  return total;
}

// Room for the largest matrix, once for each thread. A GPU takes large matrices a few at a time, which fills it, and
// small ones all of a shape at once, since their calls cost more than their arithmetic.
std::array<int64_t, 2> Optimizer::workspace_shape(c10::DeviceType device) const {
  constexpr int64_t kLargeOnesTogether = 4;
  constexpr int64_t kFloatsForSmallOnes = 32 * kMiB / sizeof(float);
  int64_t largest = 0;
  int64_t for_a_whole_shape = 0;
  std::map<std::pair<int64_t, int64_t>, int64_t> by_shape;
  for (const Parameter& parameter : parameters_.all()) {
    if (!takes_muon(parameter) || !parameter.trainable()) continue;
    const int64_t rows = parameter.shape[0] / parameter.hidden_blocks;
    const int64_t columns = parameter.shape[1];
    largest = std::max(largest, muon::workspace_floats(rows, columns, parameters_.type()));
    int64_t& floats = by_shape[{rows, columns}];
    floats += parameter.hidden_blocks * muon::workspace_floats(rows, columns, parameters_.type(), /*with_wide=*/false);
    for_a_whole_shape = std::max(for_a_whole_shape, floats);
  }
  if (device == c10::kCPU) return {at::get_num_threads(), largest};
  return {1, std::max(kLargeOnesTogether * largest, std::min(for_a_whole_shape, kFloatsForSmallOnes))};
}

int64_t Optimizer::workspace_bytes(c10::DeviceType device) const {
  const auto [rows, columns] = workspace_shape(device);
  return rows * columns * int64_t{sizeof(float)};
}

void Optimizer::lay_out(GroupState& state, const Tensor& buffer) const {
  Tensor rest = state.buffer = buffer;
  for (auto& [parameter, first, second] : state.moments) {
    const std::vector<NumberFormat> formats = moment_formats(*parameter);
    first = take_moment(rest, formats.front(), parameter->stored_size);
    if (formats.size() > 1) second = take_moment(rest, formats.back(), parameter->stored_size);
  }
}

void Optimizer::match_frozen_groups(bool on_host) {
  const c10::Device device = parameters_.weights().device();
  const c10::Device home = on_host ? c10::Device(c10::kCPU) : device;
  workspace_.reset();
  for (const ParameterGroup& group : parameters_.groups()) {
    if (!group.trains) state_.erase(group.name);
  }
  for (auto& [name, state] : state_) lay_out(state, state.buffer.to(home));
  for (const ParameterGroup& group : parameters_.groups()) {
    if (!group.trains || state_.contains(group.name)) continue;
    GroupState state;
    int64_t bytes = 0;
    for (const Parameter& parameter : parameters_.all()) {
      if (parameter.group != &group || !parameter.trainable()) continue;
      state.moments.push_back({&parameter});
      bytes += moment_bytes(parameter);
    }
    lay_out(state, at::zeros({bytes / int64_t{sizeof(float)}}, home));
    state_[group.name] = state;
  }
  workspace_ = parameters_.weights().new_empty(workspace_shape(device.type()));
}

void Optimizer::release() {
  state_.clear();
  workspace_.reset();
}

std::vector<ParameterStep> Optimizer::next_step(const Tensor& average) const {
  std::vector<ParameterStep> parts;
  const auto add = [&](const Parameter& parameter) -> ParameterStep& {
    ParameterStep& part = parts.emplace_back(
        ParameterStep{.parameter = &parameter, .weights = parameter.flat, .gradients = parameter.flat_gradient});
    if (!parameter.storage.is_plain()) return part;
    part.copy = parameter.part_of_plain(parameters_.narrow_copy());
    part.average = parameter.part_of_plain(average);
    return part;
  };
  for (const Parameter& parameter : parameters_.all()) {
    if (average.defined() && !parameter.trainable() && parameter.storage.is_plain()) add(parameter);
  }
  for (const auto& [name, state] : state_) {
    for (const auto& [parameter, first, second] : state.moments) {
      ParameterStep& part = add(*parameter);
      part.step = state.steps + 1;
      part.first_moments = first;
      part.second_moments = second;
    }
  }
  return parts;
}

void Optimizer::plan_step(const ParameterStep& part, uint64_t rounding_key, Work& work) const {
  const Parameter& parameter = *part.parameter;
  const StoredTensor& first = part.first_moments;
  const StoredTensor& second = part.second_moments;
  AdamBuffers buffers{.weights = part.weights, .copy = part.copy, .average = part.average};
  if (!part.gradients.defined()) return work.followers.push_back(buffers);
  const Work::Kind key{part.step, parameter.shape.size() == 2 ? config_.weight_decay : 0,
                       config_.uses_few_rows && parameter.vocabulary && parameter.is_matrix() &&
                           parameter.shape[0] >= kRowsOfALargeTable};
  const auto block = [&](const Tensor& flat, int64_t index) {
    const int64_t rows = parameter.shape[0] / parameter.hidden_blocks;
    return parameter.view_of(flat).narrow(0, index * rows, rows);
  };
  const int64_t muon_blocks = second.defined() ? 0 : parameter.hidden_blocks;
  if (!parameter.storage.is_plain() || first.scales.defined()) {
    (second.defined() ? work.compact_adam[key] : work.compact_muon)
        .push_back({part.weights, part.gradients, first, second, key_of_run(part, rounding_key)});
    for (int64_t i = 0; i < muon_blocks; ++i) work.directions.push_back({.gradients = block(part.gradients, i)});
  } else if (second.defined()) {
    buffers.gradients = part.gradients;
    buffers.first_moments = first.values;
    buffers.second_moments = second.values;
    return work.adam[key].push_back(buffers);
  } else {
    for (int64_t i = 0; i < muon_blocks; ++i)
      work.muon.push_back({block(part.weights, i), block(part.gradients, i), block(first.values, i)});
  }
  if (buffers.copy.defined() || buffers.average.defined()) work.followers.push_back(buffers);
}

void Optimizer::step(Backend& backend, std::span<const ParameterStep> parts, const StepSettings& settings) const {
  const double learning_rate = settings.learning_rate;
  const ClipOrSkip& clip = settings.clip;
  Work work;
  for (const ParameterStep& part : parts) plan_step(part, settings.rounding_key, work);
  const auto adam = [&](const Work::Kind& key) {
    const double correction = has_epsilon_of_keras_ ? std::sqrt(1 - std::pow(config_.beta_2, key.step)) : 1;
    return AdamParams{
        key.step,         learning_rate,          config_.beta_1, config_.beta_2, config_.epsilon / correction,
        key.weight_decay, settings.average_share, key.lets_rest};
  };
  const MuonParams muon{learning_rate, config_.momentum, config_.weight_decay, parameters_.type(), workspace_};
  for (const auto& [key, buffers] : work.adam) backend.adam(buffers, adam(key), clip);
  for (const auto& [key, buffers] : work.compact_adam) backend.compact_step(StepPart::kAdam, buffers, adam(key), clip);
  if (!work.muon.empty()) backend.muon(work.muon, muon, clip);
  if (!work.compact_muon.empty()) {
    backend.compact_step(StepPart::kMomentum, work.compact_muon, {.beta_1 = config_.momentum}, clip);
    backend.muon(work.directions, muon, clip);
    backend.compact_step(StepPart::kApply, work.compact_muon,
                         {.learning_rate = learning_rate, .weight_decay = config_.weight_decay}, clip);
  }
  if (!work.followers.empty()) backend.adam(work.followers, {.average_share = settings.average_share}, clip);
}

void Optimizer::count_step() {
  for (auto& [group, state] : state_) ++state.steps;
}

}  // namespace nmt
