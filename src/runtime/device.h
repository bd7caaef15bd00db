#pragma once

#include <c10/core/Device.h>

#include <optional>
#include <string>

#include "runtime/cuda.h"
#include "runtime/options.h"

namespace nmt {

// The processor that a command runs on.
class Device {
 public:
  // Also sets the number of threads. Create it before any tensor.
  // Workers on one machine divide its cores, and on the CPU its memory.
  explicit Device(const DeviceRequest& request, Neighbours neighbours = {});

  c10::Device id() const { return id_; }
  const std::string& name() const { return name_; }
  const std::optional<cuda::Gpu>& gpu() const { return gpu_; }
  std::optional<int> capability() const { return gpu_ ? std::optional(gpu_->capability) : std::nullopt; }
  int threads() const { return threads_; }
  MemoryPool& memory() const { return *memory_; }

  // With no configured limit, takes what is free now, less a reserve.
  void limit_memory(std::optional<int64_t> configured);
  std::optional<int64_t> configured_limit() const { return configured_limit_; }

  // The RAM that a GPU's offloaded tensors may take: this worker's share of what limit_memory() found, and no more than
  // is free now.
  int64_t host_limit() const;

  // Waits for queued work, so that it can be timed.
  void synchronize() const;

 private:
  c10::Device id_ = c10::kCPU;
  std::string name_ = "cpu";
  std::optional<cuda::Gpu> gpu_;
  int threads_ = 1;
  Neighbours neighbours_;
  MemoryPool* memory_;
  std::optional<int64_t> configured_limit_;
  int64_t host_share_ = INT64_MAX;
};

}  // namespace nmt
