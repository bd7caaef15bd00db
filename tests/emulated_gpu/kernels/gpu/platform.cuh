#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <cmath>

#include "emulated_gpu/block.h"
#include "kernels/gpu/gpu_kernels.h"

// Stands in for src/kernels/gpu/platform.cuh, so that the CUDA kernels compile as C++ and run on the CPU.
// NOLINTBEGIN: these names are CUDA's.
#define __global__
#define __device__
#define __host__
#define __shared__ static
#define blockIdx (emulation::place().block)
#define threadIdx (emulation::place().thread)

inline void __syncthreads() { emulation::wait_for_block(); }

template <typename T>
T __shfl_xor_sync(unsigned /*mask*/, T value, int distance) {
  return static_cast<T>(emulation::exchange_in_warp(value, distance));
}

template <typename T>
void atomicAdd(T* sum, T value) {
  *sum += value;
}
// NOLINTEND

namespace nmt::kernels::gpu {

inline float widen(uint16_t bits, Type type) {
  if (type == Type::kFloat16) return c10::Half(bits, c10::Half::from_bits());
  return c10::BFloat16(bits, c10::BFloat16::from_bits());
}

inline uint16_t narrow(float value, Type type) {
  return type == Type::kFloat16 ? c10::Half(value).x : c10::BFloat16(value).x;
}

template <typename Job>
void launch(void (*kernel)(Job), int64_t blocks, int threads, Stream /*stream*/, const Job& job) {
  emulation::run_grid(blocks, threads, [&] { kernel(job); });
}

}  // namespace nmt::kernels::gpu
