#pragma once

#include "backend/backend.h"

namespace nmt {

// For tensors on LibTorch's meta device, which have shapes but no values. It allocates what training would on this kind
// of device, and computes nothing.
std::unique_ptr<Backend> make_dry_run_backend(c10::DeviceType device);

// Counts the bytes of the meta tensors that are made while it lives. There is one at a time, on one thread.
class MetaMemoryCounter {
 public:
  MetaMemoryCounter();

  int64_t peak_bytes() const;

 private:
  int64_t bytes_before_;
};

}  // namespace nmt
