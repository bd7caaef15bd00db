// 32 threads that run each instruction together. Where they diverge, each group follows its own path. The path that
// is earliest in the code runs first, and paths merge when they meet, as they must at shfl, vote and mma.
#pragma once

#include <bit>
#include <span>

#include "ptx/program.h"
#include "ptx/spaces.h"

namespace ptx {

struct alignas(64) Register {
  uint64_t lanes[kLanes];
};

struct Path {
  enum class State { kReady, kWaitsForLanes, kWaitsForBlock };

  uint32_t place;  // Its next instruction, or the one that it waits at.
  Mask lanes;
  State state = State::kReady;
};

class Warp {
 public:
  Warp(const Program& program, Spaces& spaces, Register* registers, int first_thread);

  void start(Mask lanes);
  bool run();  // Until all its lanes wait or have exited. Returns true if it only yielded.
  void pass_barrier();

  const Program& program() const { return program_; }
  std::span<const Path> paths() const { return paths_; }
  Mask live_lanes() const { return live_; }
  int thread(int lane) const { return first_thread_ + lane; }

  uint64_t* values(Slot slot) { return registers_[slot].lanes; }
  Register copy_of(Slot slot) const { return registers_[slot]; }
  Mask predicate(Slot slot) const { return predicates_[slot / 2] ^ -(slot % 2); }
  void set_predicate(Slot slot, Mask lanes, Mask value) {
    predicates_[slot / 2] ^= (predicates_[slot / 2] ^ value) & lanes;
  }

  // The value of the address whose two operands start at `operand`.
  uint64_t address(const Instruction& instruction, int operand, int lane) {
    return values(instruction[operand])[lane] + static_cast<int32_t>(instruction[operand + 1]);
  }
  char* locate(Space space, uint64_t address, size_t bytes, int lane, Access access = Access::kRead) {
    return spaces_.locate(space, address, bytes, thread(lane), access);
  }

 private:
  bool follow(Path& path, uint32_t limit);
  Mask lanes_needed(const Instruction& instruction, Mask lanes);
  void add(Path path);
  void exit(Mask lanes);

  const Program& program_;
  Spaces& spaces_;
  Register* registers_;
  int first_thread_;
  std::vector<Mask> predicates_;
  std::vector<Path> paths_;
  Mask live_ = 0;
};

// In rising order.
template <typename Visit>
void for_lanes(Mask lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// The same, for work that touches only each lane's own registers, and so can be vectorized.
template <typename Visit>
void for_independent_lanes(Mask lanes, const Visit& visit) {
  if (lanes != kAllLanes) return for_lanes(lanes, visit);
#pragma GCC ivdep
  for (int lane = 0; lane < kLanes; ++lane) visit(lane);
}

inline bool has_lane(Mask lanes, int lane) { return (lanes >> lane & 1) != 0; }

}  // namespace ptx
