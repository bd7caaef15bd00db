#pragma once

#include <algorithm>
#include <map>

#include "backend/cuda/launchers.h"

// How kernels are launched, and sums across their threads.
namespace nmt::kernels::gpu {

constexpr int kWarp = 32;
constexpr int kThreads = 256;  // In a block, unless its kernel says otherwise.
constexpr unsigned kAllLanes = ~0U;
constexpr float kLowest = -3e38F;

template <typename Count>
__host__ __device__ constexpr Count ceil_div(Count count, int size) {
  return (count + size - 1) / size;
}

// The caller checks for launch errors.
template <typename Job>
void launch(void (*kernel)(Job), dim3 grid, dim3 block, Stream stream, const Job& job, size_t shared_bytes = 0) {
  kernel<<<grid, block, shared_bytes, static_cast<cudaStream_t>(stream)>>>(job);
}

// How many of a kernel's blocks the GPU holds at once, by their threads, registers and shared memory.
inline int64_t blocks_that_fit(const void* kernel, int threads) {
  thread_local std::map<std::pair<const void*, int>, int64_t> known;  // A process uses one GPU.
  int64_t& count = known[{kernel, threads}];
  if (count > 0) return count;
  int device = 0;
  int multiprocessors = 1;
  int on_each = 1;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&on_each, kernel, threads, 0);
  return count = multiprocessors * std::max(1, on_each);
}

// For a kernel whose blocks go on through further rows: as many as fill the GPU, each with `others` beside it. More
// would add atomics, and a last wave that leaves most of the GPU idle.
template <typename Job>
unsigned resident_blocks(void (*kernel)(Job), dim3 block, int64_t wanted, int64_t others = 1) {
  const int64_t fit = blocks_that_fit(reinterpret_cast<const void*>(kernel), static_cast<int>(block.x * block.y));
  return static_cast<unsigned>(std::max<int64_t>(1, std::min(wanted, fit / others)));
}

// A block's width is a whole number of warps.
__device__ inline int lane_number() { return static_cast<int>(threadIdx.x) % kWarp; }

struct Add {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Larger {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return max(a, b);
  }
};

// Across each run of `lanes`, a power of two. Every thread of the warp must call it, and all get their run's result.
template <typename T, typename Join = Add>
__device__ T across_lanes(int lanes, T value, Join join = {}) {
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    value = join(value, __shfl_xor_sync(kAllLanes, value, distance));
  return value;
}

// The same for a block of kThreads. It is also a barrier.
template <typename T, typename Join = Add>
__device__ T across_block(T value, Join join = {}) {
  __shared__ T by_warp[kThreads / kWarp];
  value = across_lanes(kWarp, value, join);
  __syncthreads();  // The call before may still be reading.
  if (lane_number() == 0) by_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = by_warp[0];
  for (int warp = 1; warp < kThreads / kWarp; ++warp) value = join(value, by_warp[warp]);
  return value;
}

}  // namespace nmt::kernels::gpu
