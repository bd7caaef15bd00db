#include "optim/offloader.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>

#include "backend/selection.h"
#include "runtime/profiler_range.h"

namespace nmt {
namespace {

using Access = StagedTask::Access;

std::array<Tensor*, 8> operands_of(ParameterStep& part) {
  return {&part.weights,
          &part.gradients,
          &part.first_moments.values,
          &part.first_moments.scales,
          &part.second_moments.values,
          &part.second_moments.scales,
          &part.copy,
          &part.average};
}

// `first` is a multiple of kMomentBlock, and so is `count` unless the run is the last.
ParameterStep run_of(ParameterStep part, int64_t first, int64_t count) {
  part.first_number = first;
  for (Tensor* tensor : operands_of(part)) {
    const bool is_scales = tensor == &part.first_moments.scales || tensor == &part.second_moments.scales;
    const int64_t unit = is_scales ? kMomentBlock : 1;
    if (tensor->defined()) *tensor = tensor->slice(0, first / unit, divide_rounding_up(first + count, unit));
  }
  return part;
}

}  // namespace

Offloader::Offloader(Parameters& parameters, const Optimizer& optimizer, Backend& backend, Offload level)
    : parameters_(parameters),
      optimizer_(optimizer),
      layout_(parameters, optimizer, level),
      device_backend_(backend),
      host_backend_(select_backends(fast_backends({}), {}).backend),
      room_(parameters.weights().new_empty({layout_.room_bytes()}, at::kByte)),
      staging_(room_.device(), layout_.buffer_bytes()) {
  if (level != Offload::kGradients) {
    parameters.allocate_gradients();
    return;
  }
  const HostGradients& gradients = host_gradients_.emplace(parameters, layout_, room_, staging_);
  parameters.allocate_gradients([&](const Parameter& parameter) { return gradients.place_in_ring(parameter); });
}

double Offloader::sum_of_squares() const {
  if (!host_gradients_) return 0;
  const Tensor sum = at::empty({}, at::kDouble);
  host_backend_->sum_of_squares(host_gradients_->sums(), sum);
  return sum.item<double>();
}

StagedTask Offloader::task_for(const ParameterStep& part, Backend& backend, const StepSettings& settings) const {
  const Parameter& parameter = *part.parameter;
  const bool runs_on_host = layout_.steps_on_host(parameter);
  ParameterStep own = part;
  const auto access_to = [&](const Tensor* tensor) {
    if (tensor == &own.weights) return parameter.is_on_host == runs_on_host ? Access::kInPlace : Access::kReadWrite;
    if (tensor == &own.gradients)
      return layout_.has_gradient_on_host(parameter) == runs_on_host ? Access::kInPlace : Access::kRead;
    if (tensor == &own.copy) return runs_on_host ? Access::kWrite : Access::kInPlace;
    return runs_on_host ? Access::kInPlace : Access::kReadWrite;
  };
  StagedTask task;
  for (const Tensor* tensor : operands_of(own)) task.operands.push_back({*tensor, access_to(tensor)});
  task.run = [this, own, &backend, &settings](std::span<const Tensor> near) mutable {
    for (size_t i = 0; Tensor* tensor : operands_of(own)) *tensor = near[i++];
    optimizer_.step(backend, {&own, 1}, settings);
  };
  return task;
}

// A skipped step still runs on the device, where a dry run must load its kernels.
void Offloader::step(std::vector<ParameterStep> parts, const StepSettings& settings, double sum_of_squares) {
  const ProfilerRange range("offloaded_step");
  StepSettings on_host = settings;
  on_host.clip.sum_of_squares = at::full({}, sum_of_squares, at::kDouble);
  std::vector<StagedTask> host_tasks;
  std::vector<StagedTask> device_tasks;
  for (ParameterStep& part : parts) {
    const Parameter& parameter = *part.parameter;
    if (!parameter.trainable()) part.copy = Tensor();
    if (host_gradients_ && layout_.has_gradient_on_host(parameter))
      part.gradients = host_gradients_->sums_of(parameter);
    // For each number, the host stages up to 6 bytes in one buffer, and the device up to 16 in the room of eight.
    const bool is_hosts = layout_.steps_on_host(parameter);
    const bool is_whole = parameter.trainable() && optimizer_.takes_muon(parameter);
    const int64_t count = is_whole ? parameter.stored_size : layout_.buffer_bytes() / (is_hosts ? 8 : 4);
    for (int64_t first = 0; first < parameter.stored_size; first += count) {
      if (!is_hosts) {
        device_tasks.push_back(task_for(run_of(part, first, count), device_backend_, settings));
      } else if (!settings.clip.skips(sum_of_squares)) {
        host_tasks.push_back(task_for(run_of(part, first, count), *host_backend_, on_host));
      }
    }
  }
  staging_.queue_on_host(std::move(host_tasks));
  staging_.run_on_device(device_tasks, room_);
  parameters_.gradients().zero_();
  if (host_gradients_) host_gradients_->discard();
}

void Offloader::change_on_device(std::span<const Piece> pieces, const std::function<void(const Tensor&)>& change) {
  std::vector<StagedTask> tasks;
  for (const auto& [values, is_on_host] : pieces) {
    tasks.push_back({{{values, is_on_host ? Access::kReadWrite : Access::kInPlace}},
                     [&](std::span<const Tensor> near) { change(near.front()); }});
  }
  staging_.run_on_device(tasks, room_);
}

}  // namespace nmt
