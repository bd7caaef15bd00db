#pragma once

#include <cstdint>

namespace nmt {

// Names a scope's GPU work in Nsight and in the simulator's trace, as an NVTX range. Nearly free without those.
// cuda.cc implements it in a CUDA build, and no_cuda.cc otherwise.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name, int64_t size = 0);
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange();  // NOLINT(performance-trivially-destructible)
};

}  // namespace nmt
