#include "runtime/staging.h"

#include <ATen/ops/empty.h>

#include "base/liveness.h"
#include "base/units.h"
#include "runtime/cuda.h"

namespace nmt {
namespace {

// Where the device is the CPU, everything is done as it is queued.
class ImmediateCopies final : public CopyStream {
 public:
  Tensor new_host_buffer(int64_t bytes) override { return at::empty({bytes}, at::kByte); }
  void copy(const Tensor& to, const Tensor& from) override { to.copy_(from); }
  Event after_computing() override { return {}; }
  Event after_copies() override { return {}; }
  void copies_wait_for(const Event& /*event*/) override {}
  void computing_waits_for(const Event& /*event*/) override {}
  void host_waits_for(const Event& /*event*/) override {}
};

int64_t aligned_bytes(const Tensor& tensor) {
  return divide_rounding_up(static_cast<int64_t>(tensor.nbytes()), StagedTask::kAlignment) * StagedTask::kAlignment;
}

// How many tasks go into each of the runs that fit `bytes`.
std::vector<size_t> pack_tasks(std::span<const StagedTask> tasks, int64_t bytes) {
  std::vector<size_t> counts;
  int64_t left = 0;
  for (const StagedTask& task : tasks) {
    TORCH_CHECK(task.far_bytes() <= bytes, "a task of ", task.far_bytes(), " bytes is staged in ", bytes);
    if (counts.empty() || task.far_bytes() > left) {
      counts.push_back(0);
      left = bytes;
    }
    ++counts.back();
    left -= task.far_bytes();
  }
  return counts;
}

// Each task's operands, with a part of `room` for each far one.
std::vector<std::vector<Tensor>> near_operands(std::span<const StagedTask> tasks, const Tensor& room) {
  std::vector<std::vector<Tensor>> all;
  int64_t used = 0;
  for (const StagedTask& task : tasks) {
    std::vector<Tensor>& near = all.emplace_back();
    for (const StagedTask::Operand& operand : task.operands) {
      const Tensor& tensor = near.emplace_back(operand.tensor);
      if (!operand.is_far()) continue;
      near.back() = room.narrow(0, used, static_cast<int64_t>(tensor.nbytes())).view(tensor.scalar_type());
      used += aligned_bytes(operand.tensor);
    }
  }
  return all;
}

// Calls body(operand, its near copy) for those that are chosen.
template <typename Body>
void for_each_operand(std::span<const StagedTask> tasks, const std::vector<std::vector<Tensor>>& near,
                      bool (StagedTask::Operand::*is_chosen)() const, const Body& body) {
  for (size_t task = 0; task < tasks.size(); ++task) {
    for (size_t i = 0; i < near[task].size(); ++i) {
      if (const StagedTask::Operand& operand = tasks[task].operands[i]; (operand.*is_chosen)())
        body(operand.tensor, near[task][i]);
    }
  }
}

}  // namespace

int64_t StagedTask::far_bytes() const {
  int64_t total = 0;
  for (const Operand& operand : operands) total += operand.is_far() ? aligned_bytes(operand.tensor) : 0;
  return total;
}

Staging::Staging(c10::Device device, int64_t buffer_bytes)
    : stream_(device.is_cpu() ? std::make_unique<ImmediateCopies>() : cuda::make_copy_stream()) {
  while (std::ssize(buffers_) < kBuffers) buffers_.push_back(stream_->new_host_buffer(buffer_bytes));
}

Staging::Ticket Staging::queue_on_host(std::vector<StagedTask> tasks) {
  return queue(std::move(tasks), stream_->after_computing());
}

// Even without a task there is a load, so that finishing it always means that `may_start` has passed.
Staging::Ticket Staging::queue(std::vector<StagedTask> tasks, const CopyStream::Event& may_start) {
  if (tasks.empty()) tasks.push_back({.run = [](std::span<const Tensor>) {}});
  auto next = std::make_move_iterator(tasks.begin());
  for (const size_t count : pack_tasks(tasks, buffers_.front().numel())) {
    const auto first = std::exchange(next, next + static_cast<ptrdiff_t>(count));
    loads_.push_back({{first, next}, first.base() == tasks.begin() ? may_start : nullptr});
  }
  start_loads();
  return finished_ + std::ssize(loads_);
}

// A buffer's last upload is earlier in the stream, so the event also says that the buffer may be overwritten.
void Staging::start_loads() {
  for (int64_t i = 0; i < std::min(kBuffers, std::ssize(loads_)); ++i) {
    Load& load = loads_[i];
    if (!load.near.empty()) continue;
    load.near = near_operands(load.tasks, buffers_[(finished_ + i) % kBuffers]);
    if (load.may_start) stream_->copies_wait_for(load.may_start);
    for_each_operand(load.tasks, load.near, &StagedTask::Operand::is_read,
                     [&](const Tensor& far, const Tensor& near) { stream_->copy(near, far); });
    load.has_arrived = stream_->after_copies();
  }
}

void Staging::finish_oldest() {
  liveness::tick();
  const Load& load = loads_.front();
  stream_->host_waits_for(load.has_arrived);
  for (size_t i = 0; i < load.tasks.size(); ++i) load.tasks[i].run(load.near[i]);
  for_each_operand(load.tasks, load.near, &StagedTask::Operand::is_written,
                   [&](const Tensor& far, const Tensor& near) { stream_->copy(far, near); });
  loads_.pop_front();
  ++finished_;
  start_loads();
}

void Staging::finish(Ticket ticket) {
  while (finished_ < ticket) finish_oldest();
}

void Staging::finish_all() {
  finish(finished_ + std::ssize(loads_));
  stream_->computing_waits_for(stream_->after_copies());
}

void Staging::drop_all() {
  stream_->host_waits_for(stream_->after_copies());
  finished_ += std::ssize(loads_);
  loads_.clear();
}

// Tasks for the host, which fill the near copies of the device's tasks, or read them.
std::vector<StagedTask> Staging::transfers(std::span<const StagedTask> tasks,
                                           const std::vector<std::vector<Tensor>>& near,
                                           StagedTask::Access access_to_device) const {
  const bool goes_up = access_to_device == StagedTask::Access::kWrite;
  std::vector<StagedTask> all;
  const auto add = [&](const Tensor& on_host, const Tensor& on_device) {
    const int64_t most = buffers_.front().numel() / on_host.element_size();
    for (int64_t first = 0; first < on_host.numel(); first += most) {
      all.push_back(
          {{{on_host.slice(0, first, first + most)}, {on_device.slice(0, first, first + most), access_to_device}},
           [goes_up](std::span<const Tensor> both) { both[goes_up ? 1 : 0].copy_(both[goes_up ? 0 : 1]); }});
    }
  };
  for_each_operand(tasks, near, goes_up ? &StagedTask::Operand::is_read : &StagedTask::Operand::is_written, add);
  return all;
}

// A round's results are fetched only after the next round has been queued, so the device has work meanwhile.
void Staging::run_on_device(std::span<const StagedTask> tasks, const Tensor& room) {
  const int64_t half = room.numel() / 2 / StagedTask::kAlignment * StagedTask::kAlignment;
  std::vector<StagedTask> results;  // Of the round before.
  CopyStream::Event computed;
  queue({}, stream_->after_computing());
  int64_t round = 0;
  for (const size_t count : pack_tasks(tasks, half)) {
    const std::span<const StagedTask> own = std::exchange(tasks, tasks.subspan(count)).first(count);
    const auto near = near_operands(own, room.narrow(0, round++ % 2 * half, half));
    queue(transfers(own, near, StagedTask::Access::kWrite), nullptr);
    finish_all();
    for (size_t i = 0; i < count; ++i) own[i].run(near[i]);
    queue(std::exchange(results, transfers(own, near, StagedTask::Access::kRead)),
          std::exchange(computed, stream_->after_computing()));
  }
  queue(std::move(results), computed);
  finish_all();
}

}  // namespace nmt
