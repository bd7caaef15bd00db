#include "runtime/memory_pool.h"

#include <c10/util/Exception.h>

#include "base/error.h"

namespace nmt {

std::optional<Shortage> shortage_in(const std::exception& error) {
  if (dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr) return Shortage::kPlain;
  if (const auto* from_cuda = dynamic_cast<const c10::AcceleratorError*>(&error)) {
    constexpr int kCudaErrorMemoryAllocation = 2;
    return from_cuda->get_error_code() == kCudaErrorMemoryAllocation ? std::optional(Shortage::kPlain) : std::nullopt;
  }
  const auto* other = dynamic_cast<const c10::Error*>(&error);
  const auto says = [&](const char* text) { return other != nullptr && other->msg().find(text) != std::string::npos; };
  if (says("CUDA driver error: out of memory")) return Shortage::kWhileMapping;
  const bool in_cublas = says("CUBLAS_STATUS_ALLOC_FAILED") || (says("NOT_INITIALIZED") && says("cublasCreate"));
  // The allocator asks NVML for the figures of its message, and asserts where NVML refuses, as on a MIG slice.
  const bool in_report = says("NVML_SUCCESS") && says("CUDACachingAllocator");
  return in_cublas || in_report || says("CUDA error: out of memory") ? std::optional(Shortage::kPlain) : std::nullopt;
}

bool fits_in_memory(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    const auto shortage = shortage_in(error);
    if (!shortage) throw;
    if (shortage == Shortage::kWhileMapping) throw Interruption("the GPU is out of memory. {}", kMappingRemedy);
    return false;
  }
}

}  // namespace nmt
