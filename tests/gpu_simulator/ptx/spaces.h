// The memory that a block can reach. Every access is checked for bounds and alignment.
#pragma once

#include <optional>
#include <vector>

#include "ptx/global_memory.h"
#include "ptx/program.h"
#include "ptx/shared_races.h"

namespace ptx {

// A generic address in these spaces is a window plus a 32-bit offset. No host address looks like that.
constexpr uint64_t window_of(Space space) { return uint64_t{static_cast<uint8_t>(space)} << 56; }
constexpr bool is_in_window(uint64_t address, Space space) { return address >> 32 == window_of(space) >> 32; }

constexpr uint64_t kParameterStart = window_of(Space::kParameter);
constexpr uint64_t kLocalStart = window_of(Space::kLocal) + 0x400;
constexpr uint64_t kStaticSharedStart = window_of(Space::kShared) + 0x400;
constexpr uint64_t kDynamicSharedStart = window_of(Space::kShared) + 0x10000;

// A .param address is generic already, since a called function's parameters are kept in local memory.
constexpr uint64_t to_generic(Space space, uint64_t address) {
  return space == Space::kShared || space == Space::kLocal ? window_of(space) | static_cast<uint32_t>(address)
                                                           : address;
}

enum class Access : uint8_t { kRead, kWrite, kAtomic };

class Spaces {
 public:
  Spaces(const Program& program, const Launch& launch, GlobalMemory& global);

  void start_block();  // Poisons shared and local memory.
  void pass_barrier();

  // `bytes` is a power of two, and also the alignment.
  char* locate(Space space, uint64_t address, size_t bytes, int thread, Access access) {
    address = to_generic(space, address);
    if ((address & (bytes - 1)) != 0 || space != last_space_ || !last_.holds(address, bytes))
      find(space, address, bytes, thread);
    if (address >> 56 == 0) {
      touch_global(address, access != Access::kRead);
    } else if (shared_races_ && access != Access::kAtomic && is_in_window(address, Space::kShared)) {
      const uint64_t offset = address < kDynamicSharedStart ? address - kStaticSharedStart
                                                            : address - kDynamicSharedStart + static_shared_.size();
      shared_races_->record(offset, bytes, thread / kLanes, access == Access::kWrite);
    }
    return last_.at(address, thread);
  }

 private:
  // Neighbouring lanes mostly share a sector.
  void touch_global(uint64_t address, bool writes) {
    const uint64_t touch = address / kSectorBytes * 2 + writes;
    if (touch != last_touch_) global_.touch(address, writes);
    last_touch_ = touch;
  }

  void find(Space space, uint64_t address, size_t bytes, int thread);
  Region region_at(Space space, uint64_t address);

  GlobalMemory& global_;
  size_t frame_bytes_;
  std::vector<char> parameters_, static_shared_, dynamic_shared_, local_;
  std::optional<SharedRaces> shared_races_;
  uint64_t last_touch_ = 0;
  Region last_, last_global_;
  Space last_space_ = Space::kGeneric;
};

}  // namespace ptx
