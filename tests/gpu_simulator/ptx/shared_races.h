// Finds two warps that use the same byte of shared memory, at least one of them writing, with no barrier between.
// Atomics, and races among the lanes of one warp, are not followed.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "ptx/fault.h"

namespace ptx {

class SharedRaces {
 public:
  explicit SharedRaces(size_t bytes) : bytes_(bytes) {}

  void pass_barrier() { ++interval_; }

  void record(size_t offset, size_t count, int warp, bool writes) {
    const uint32_t own = 1U << warp;
    for (size_t at = offset; at < offset + count; ++at) {
      Use& use = bytes_[at];
      if (use.interval != interval_) use = {interval_};
      if (const uint32_t others = (use.writers | (writes ? use.readers : 0)) & ~own; others != 0) {
        throw Fault{Fault::Kind::kRace,
                    formatted("a race in shared memory: warp %d %s byte %zu, which warp %d %s since the last barrier",
                              warp, writes ? "writes" : "reads", at, std::countr_zero(others),
                              (use.writers & ~own) != 0 ? "wrote" : "read")};
      }
      (writes ? use.writers : use.readers) |= own;
    }
  }

 private:
  struct Use {
    uint32_t interval = 0;              // Between two barriers.
    uint32_t writers = 0, readers = 0;  // A bit for each warp.
  };

  std::vector<Use> bytes_;
  uint32_t interval_ = 0;
};

}  // namespace ptx
