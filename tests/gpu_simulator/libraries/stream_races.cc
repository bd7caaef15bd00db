// Finds two operations that use the same device memory, at least one of them writing, with no event to order them.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <utility>

#include "libraries/simulator.h"
#include "ptx/global_memory.h"

namespace simulator {
namespace {

struct SectorHistory {
  Operation write;
  std::array<Operation, 3> reads;  // Since that write, and from different streams.
};

SectorHistory* history_of(const void* pointer) {
  static auto* const all = reinterpret_cast<SectorHistory*>(
      reserve_host_addresses(kAddressSpace / ptx::kSectorBytes * sizeof(SectorHistory), PROT_READ | PROT_WRITE));
  return all + device_offset(pointer) / ptx::kSectorBytes;
}

bool is_ordered(Operation earlier, const char* earlier_verb, const char* verb) {
  if (precedes_current(earlier)) return true;
  complain("a race between streams: %s %s memory that %s %s, and no event orders the two",
           describe(current_operation()).c_str(), verb, describe(earlier).c_str(), earlier_verb);
  return false;
}

bool record(SectorHistory& history, Operation now, bool writes) {
  if (history.write == now || (!writes && history.reads[0] == now)) return true;
  if (!is_ordered(history.write, "wrote", writes ? "overwrites" : "reads")) return false;
  if (writes) {
    const auto reads = std::exchange(history, {now, {}}).reads;
    return std::ranges::all_of(reads, [](Operation read) { return is_ordered(read, "read", "overwrites"); });
  }
  // Whatever comes after this read also comes after those that precede it, so one of them can be forgotten.
  const auto replaced = std::ranges::find_if(history.reads, precedes_current);
  *std::min(replaced, history.reads.end() - 1) = now;
  return true;
}

}  // namespace

bool record_access(const void* pointer, size_t bytes, bool writes) {
  if (bytes == 0 || !is_device(pointer)) return true;
  const Operation now = current_operation();
  return std::all_of(history_of(pointer), history_of(static_cast<const char*>(pointer) + bytes - 1) + 1,
                     [&](SectorHistory& history) { return record(history, now, writes); });
}

// Allocations are whole pages apart, so no neighbour's history goes with it.
void forget_accesses(const void* pointer, size_t bytes) {
  madvise(history_of(pointer), (bytes / ptx::kSectorBytes) * sizeof(SectorHistory), MADV_DONTNEED);
}

}  // namespace simulator
