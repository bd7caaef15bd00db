#pragma once

#include <cstdint>
#include <functional>

// CUDA's threads as coroutines, one block at a time. A thread runs on until it meets a barrier, so a missing barrier
// gives wrong results, and one that not every thread reaches is reported.
namespace emulation {

struct Index {
  unsigned x = 0;
};

struct Place {
  Index block;
  Index thread;
};

const Place& place();
int64_t launches();

void run_grid(int64_t blocks, int threads, const std::function<void()>& kernel);
void wait_for_block();
double exchange_in_warp(double value, int distance);

}  // namespace emulation
