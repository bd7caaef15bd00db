#include "optim/offload_layout.h"

#include "runtime/staging.h"

namespace nmt {
namespace {

int64_t bytes_in_float32(const Parameter& parameter) { return parameter.stored_size * int64_t{sizeof(float)}; }

// The slower of the two decides. Each byte on the bus is also read or written in RAM.
double seconds_for(int64_t bus_bytes, int64_t ram_bytes) {
  return std::max(static_cast<double>(bus_bytes) / OffloadCost::kBusBytesPerSecond,
                  static_cast<double>(bus_bytes + ram_bytes) / OffloadCost::kRamBytesPerSecond);
}

}  // namespace

bool OffloadLayout::has_master_on_host(const Parameter& parameter) const {
  return level_ != Offload::kNone && parameters_.can_be_on_host(parameter);
}

bool OffloadLayout::has_gradient_on_host(const Parameter& parameter) const {
  return level_ == Offload::kGradients && parameter.trainable() && parameter.hidden_blocks > 0;
}

bool OffloadLayout::steps_on_host(const Parameter& parameter) const {
  return has_master_on_host(parameter) && !(parameter.trainable() && optimizer_.takes_muon(parameter));
}

int64_t OffloadLayout::average_bytes(const Parameter& parameter) const {
  return optimizer_.config().moving_average_decay && parameter.storage.is_plain() ? bytes_in_float32(parameter) : 0;
}

OffloadLayout::HostBytes OffloadLayout::on_host(const Parameter& parameter) const {
  if (level_ == Offload::kNone) return {};
  return {has_master_on_host(parameter) ? bytes_in_float32(parameter) : 0,
          has_gradient_on_host(parameter) ? bytes_in_float32(parameter) : 0, optimizer_.moment_bytes(parameter),
          average_bytes(parameter)};
}

// The largest matrix takes several, so that the host works on one while the next is copied.
int64_t OffloadLayout::buffer_bytes() const {
  constexpr int64_t kUnit = 8192;  // An eighth of it is still whole blocks of moments.
  int64_t largest = 1;
  for (const Parameter& parameter : parameters_.all())
    largest = std::max(largest, parameter.hidden_blocks > 0 ? bytes_in_float32(parameter) : 0);
  return std::min(4 * kMiB, divide_rounding_up(largest, 4 * kUnit) * kUnit);
}

int64_t OffloadLayout::room_bytes() const {
  constexpr int64_t kSublayersUnderWay = 3;
  constexpr int64_t kMostOperands = 8;
  if (level_ == Offload::kNone) return 0;
  int64_t for_a_task = Staging::kBuffers * buffer_bytes();
  int64_t for_a_sublayer = 0;
  std::map<const ParameterGroup*, int64_t> by_sublayer;
  for (const Parameter& parameter : parameters_.all()) {
    const HostBytes bytes = on_host(parameter);
    if (parameter.trainable() && optimizer_.takes_muon(parameter))  // It needs whole matrices.
      for_a_task = std::max(for_a_task, bytes.total() + kMostOperands * StagedTask::kAlignment);
    for_a_sublayer = std::max(for_a_sublayer, by_sublayer[parameter.group] += bytes.gradient);
  }
  return std::max(2 * for_a_task, kSublayersUnderWay * for_a_sublayer);
}

RestingMemory OffloadLayout::resting(c10::DeviceType device) const {
  RestingMemory memory{.weights = parameters_.weight_bytes(),
                       .gradients = parameters_.gradient_bytes(),
                       .optimizer = optimizer_.workspace_bytes(device) + room_bytes(),
                       .host = level_ != Offload::kNone ? Staging::kBuffers * buffer_bytes() : 0};
  for (const Parameter& parameter : parameters_.all()) {
    const HostBytes bytes = on_host(parameter);
    memory.weights -= bytes.master;
    memory.gradients -= bytes.gradient;
    if (level_ == Offload::kNone) memory.optimizer += optimizer_.moment_bytes(parameter) + average_bytes(parameter);
    memory.host += bytes.total();
  }
  return memory;
}

OffloadCost OffloadLayout::cost(int64_t micro_batches) const {
  int64_t gradients = 0;
  int64_t for_the_gpu = 0;  // Bytes on the bus, by where the step runs.
  int64_t for_the_host = 0;
  int64_t stepped = 0;  // By the host.
  for (const Parameter& parameter : parameters_.all()) {
    const HostBytes bytes = on_host(parameter);
    gradients += bytes.gradient;
    if (!steps_on_host(parameter)) {
      for_the_gpu += 2 * bytes.total() - bytes.gradient;
    } else if (parameter.trainable()) {
      const int64_t fetched_gradient = bytes_in_float32(parameter) - bytes.gradient;
      for_the_host += fetched_gradient + bytes.master / 2;
      stepped += fetched_gradient + bytes.total();
    } else if (bytes.average > 0) {
      stepped += bytes.total();
    }
  }
  // A copy reads and writes, a sum reads twice, and the norm reads the gradients once more.
  return {
      .bus_bytes = for_the_gpu + for_the_host + micro_batches * gradients,
      .step_seconds = seconds_for(for_the_gpu, 2 * for_the_gpu) + seconds_for(for_the_host, 2 * stepped + gradients),
      .gradient_seconds = static_cast<double>(micro_batches) * seconds_for(gradients, 3 * gradients)};
}

}  // namespace nmt
