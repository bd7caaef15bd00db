#pragma once

#include <deque>

#include "runtime/copy_stream.h"
#include "runtime/host_transfer.h"

namespace nmt {

// Work on flat tensors, of which some lie on the other side of the bus from where it runs.
struct StagedTask {
  enum class Access : uint8_t { kInPlace, kRead, kWrite, kReadWrite };  // All but the first are for a far tensor.

  struct Operand {
    Tensor tensor;  // Optional.
    Access access = Access::kInPlace;

    bool is_far() const { return tensor.defined() && access != Access::kInPlace; }
    bool is_read() const { return is_far() && access != Access::kWrite; }
    bool is_written() const { return is_far() && access != Access::kRead; }
  };

  static constexpr int64_t kAlignment = 256;  // Of each far operand's near copy.

  std::vector<Operand> operands;
  std::function<void(std::span<const Tensor>)> run;  // Gets the operands, with near copies for the far ones.

  int64_t far_bytes() const;
};

// Runs such tasks through a few pinned buffers, so that copies overlap the work of both sides. The host's part is done
// inside these calls: there is no thread.
class Staging {
 public:
  using Ticket = int64_t;
  static constexpr int64_t kBuffers = 8;

  Staging(c10::Device device, int64_t buffer_bytes);

  // Never waits. Each task must fit one buffer, and sees the results of the computing that is queued now.
  Ticket queue_on_host(std::vector<StagedTask> tasks);

  // Runs the tasks up to that ticket's. The tensors that they read may then be overwritten.
  void finish(Ticket ticket);

  // Runs all, and makes later computing wait for what they wrote.
  void finish_all();
  void drop_all();

  // The far tensors are the host's. Each task must fit half of `room`, which is bytes on the device. The halves take
  // turns, so one is filled while the other is in use.
  void run_on_device(std::span<const StagedTask> tasks, const Tensor& room);

 private:
  // The tasks that share a buffer.
  struct Load {
    std::vector<StagedTask> tasks;
    CopyStream::Event may_start;  // Optional.
    CopyStream::Event has_arrived;
    std::vector<std::vector<Tensor>> near;
  };

  Ticket queue(std::vector<StagedTask> tasks, const CopyStream::Event& may_start);
  void start_loads();
  void finish_oldest();
  std::vector<StagedTask> transfers(std::span<const StagedTask> tasks, const std::vector<std::vector<Tensor>>& near,
                                    StagedTask::Access access_to_device) const;

  std::vector<Tensor> buffers_;
  std::unique_ptr<CopyStream> stream_;
  std::deque<Load> loads_;  // The first kBuffers have started.
  Ticket finished_ = 0;     // Load number N has buffer N % kBuffers.
};

}  // namespace nmt
