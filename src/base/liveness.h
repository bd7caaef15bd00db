#pragma once

#include <atomic>
#include <cstdint>

// Signs of life from the work in this process, by which a watchdog tells a stall from a long task.
namespace nmt::liveness {

inline std::atomic<uint64_t> ticks = 0;
inline std::atomic<int> pauses = 0;

// Called after each small piece of work: a layer, a decoding step, a block of a file.
inline void tick() { ticks.fetch_add(1, std::memory_order_relaxed); }

// While one exists, no tick is expected: the process waits for others, or is in a library that gives no sign.
class Pause {
 public:
  Pause() { ++pauses; }
  ~Pause() { --pauses; }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
};

}  // namespace nmt::liveness
