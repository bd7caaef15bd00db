#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>

namespace nmt {

struct MemoryStats {
  int64_t live_bytes = 0;
  int64_t peak_bytes = 0;  // Since reset_peak(), counted as the limit counts.
  int64_t retries = 0;     // Allocations that had to release cached memory first, whether or not that helped.
};

// A device's tensor memory. Past the limit, an allocation throws c10::OutOfMemoryError.
class MemoryPool {
 public:
  virtual ~MemoryPool() = default;

  virtual MemoryStats stats() const = 0;
  virtual void reset_peak() = 0;

  // Gives memory that no tensor uses back to the system.
  virtual void release_cache() = 0;

  // What is free now, less a reserve for everything that isn't a tensor.
  virtual int64_t default_limit() const = 0;
  virtual int64_t limit() const = 0;
  virtual void set_limit(int64_t bytes) = 0;
};

// A shortage while the allocator maps an expandable segment leaves it half mapped, so a retry isn't safe.
enum class Shortage : uint8_t { kPlain, kWhileMapping };

constexpr const char* kMappingRemedy =
    "Close other programs that use it, lift any 'ulimit -v', or run again with "
    "PYTORCH_ALLOC_CONF=expandable_segments:False in the environment.";

// Whether `error` means that memory ran out, in the pool or in a library beside it.
std::optional<Shortage> shortage_in(const std::exception& error);

// False if `work` ran out of memory, or an Interruption if it may not be tried again. Other errors pass through.
[[nodiscard]] bool fits_in_memory(const std::function<void()>& work);

}  // namespace nmt
