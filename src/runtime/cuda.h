#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/copy_stream.h"
#include "runtime/memory_pool.h"

// All of the runtime that needs CUDA's headers. cuda.cc implements it in a CUDA build, and no_cuda.cc otherwise.
namespace nmt::cuda {

// Such as "13.0"; empty in a build without CUDA.
std::string built_version();

// The newest CUDA that the driver runs; empty without a driver.
std::string driver_version();

int device_count();

struct Gpu {
  std::string name;
  int capability = 0;  // 75 for 7.5.
  int64_t total_bytes = 0;
  std::string allocator_settings;
  MemoryPool* memory = nullptr;  // Lives as long as the process.
};

// Makes the GPU current on this thread, and starts the libraries that take memory outside the pool.
Gpu open_gpu(int index);

// The cause of a fault that only a new process clears, if there was one. Waits for the GPU.
std::optional<std::string> sticky_error();

// These create no context.
int capability_of(int index);
std::string name_of(int index);

// See host_transfer.h. Both use the current GPU.
at::Tensor upload(std::span<const int32_t> values);
std::function<std::vector<double>()> read_later(const at::Tensor& values);

std::unique_ptr<CopyStream> make_copy_stream();  // For the current GPU.

// The rest is only in a CUDA build.

// Calls `launch` with the current stream, and throws if that failed.
void launch_on_current_stream(const std::function<void(void* stream)>& launch);

}  // namespace nmt::cuda
