// All that the interpreter needs from whoever owns the GPU's memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ptx {

constexpr char kPoison = '\xff';  // Fills fresh memory. It is a NaN in every floating-point type, and -1.

constexpr size_t kSectorBytes = 64;  // Races between streams are followed in aligned pieces of this size.

// Live addresses, and where their bytes are kept.
struct Region {
  uint64_t start = 0;
  size_t size = 0;
  char* bytes = nullptr;
  size_t thread_stride = 0;  // In local memory, each thread has its own bytes at the same addresses.

  bool holds(uint64_t address, size_t count) const { return address - start < size && address - start + count <= size; }
  char* at(uint64_t address, int thread = 0) const { return bytes + (address - start) + thread * thread_stride; }
};

class GlobalMemory {
 public:
  virtual ~GlobalMemory() = default;
  virtual Region region_at(uint64_t address) = 0;         // Empty if the address is not live.
  virtual Region allocate(size_t bytes) = 0;              // For a module's variable.
  virtual void touch(uint64_t address, bool writes) = 0;  // Told of the sectors that a kernel uses. May throw Fault.
};

}  // namespace ptx
