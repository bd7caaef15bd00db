#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

namespace nmt {

// Copies between a device and the host, which run beside the computing and in the order in which they are queued.
class CopyStream {
 public:
  using Event = std::shared_ptr<void>;  // Passes when the work that was queued before it is done.

  // Waits for its copies, so that their tensors may be freed after it.
  virtual ~CopyStream() = default;

  // Of bytes. It is pinned, where pinned memory is left.
  virtual at::Tensor new_host_buffer(int64_t bytes) = 0;

  // Both are contiguous, and have as many bytes.
  virtual void copy(const at::Tensor& to, const at::Tensor& from) = 0;

  virtual Event after_computing() = 0;
  virtual Event after_copies() = 0;

  virtual void copies_wait_for(const Event& event) = 0;
  virtual void computing_waits_for(const Event& event) = 0;
  virtual void host_waits_for(const Event& event) = 0;
};

}  // namespace nmt
