// Runs a grid: its blocks one after another, and each block's warps in turn, from barrier to barrier.
#pragma once

#include "ptx/warp.h"

namespace ptx {

class Interpreter {
 public:
  explicit Interpreter(GlobalMemory& memory) : memory_(memory) {}

  void run(const Program& program, const Launch& launch);  // Throws Fault.

 private:
  GlobalMemory& memory_;
  std::vector<Register> registers_;  // Kept between launches, since attention needs tens of megabytes.
};

}  // namespace ptx
