#include "ptx/interpreter.h"

#include <algorithm>

#include "ptx/barriers.h"
#include "ptx/float_environment.h"

namespace ptx {
namespace {

constexpr int kMostYields = 1'000'000;

void set_special_registers(Warp& warp, const Launch& launch, Dimensions block, bool is_first_block) {
  for (const auto& [slot, special] : warp.program().special_registers) {
    if (special->differs_by_block) {
      std::fill_n(warp.values(slot), kLanes, special->value({launch, block, 0}));
    } else if (is_first_block) {
      for (int lane = 0; lane < kLanes; ++lane)
        warp.values(slot)[lane] = special->value({launch, block, static_cast<uint32_t>(warp.thread(lane))});
    }
  }
}

[[noreturn]] void report_deadlock(std::span<const Warp> warps) {
  std::string message = "threads wait for ever";
  for (const Warp& warp : warps) {
    for (const Path& path : warp.paths()) {
      message += formatted("\n  warp %d, lanes %08x at: %s", warp.thread(0) / kLanes, path.lanes,
                           warp.program().texts[path.place].c_str());
    }
  }
  throw Fault{Fault::Kind::kDeadlock, message};
}

void run_block(std::span<Warp> warps, Spaces& spaces) {
  for (int yields = 0; yields < kMostYields;) {
    bool has_yielded = false;
    for (Warp& warp : warps) has_yielded |= warp.run();
    if (std::ranges::all_of(warps, [](const Warp& warp) { return warp.live_lanes() == 0; })) return;
    const bool has_opened = open_barriers(warps);
    if (has_opened) spaces.pass_barrier();
    if (!has_opened && !has_yielded) break;
    yields += has_yielded;
  }
  report_deadlock(warps);
}

}  // namespace

void Interpreter::run(const Program& program, const Launch& launch) {
  const DefaultFloatEnvironment environment;
  const int threads = launch.block.x * launch.block.y * launch.block.z;
  const size_t warp_count = (threads + kLanes - 1) / kLanes;
  registers_.resize(std::max(registers_.size(), warp_count * program.registers));
  Spaces spaces(program, launch, memory_);
  std::vector<Warp> warps;
  for (size_t i = 0; i < warp_count; ++i) {
    const int number = launch.reverses_warps ? warp_count - 1 - i : i;
    warps.emplace_back(program, spaces, registers_.data() + i * program.registers, number * kLanes);
  }

  const Dimensions& grid = launch.grid;
  const uint64_t blocks = uint64_t{grid.x} * grid.y * grid.z;
  for (uint64_t done = 0; done < blocks; ++done) {
    const uint64_t i = launch.reverses_blocks ? blocks - 1 - done : done;
    const Dimensions block{uint32_t(i % grid.x), uint32_t(i / grid.x % grid.y), uint32_t(i / grid.x / grid.y)};
    spaces.start_block();
    for (Warp& warp : warps) {
      set_special_registers(warp, launch, block, done == 0);
      warp.start(kAllLanes >> std::max(0, warp.thread(kLanes) - threads));
    }
    try {
      run_block(warps, spaces);
    } catch (Fault& fault) {
      fault.message += formatted("\n  in block (%u,%u,%u)", block.x, block.y, block.z);
      throw;
    }
  }
}

}  // namespace ptx
