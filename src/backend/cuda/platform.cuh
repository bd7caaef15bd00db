#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "backend/cuda/launchers.h"

// All that the kernels take from CUDA's headers.
namespace nmt::kernels::gpu {

__device__ inline float widen(uint16_t bits, Type type) {
  return type == Type::kFloat16 ? __half2float(__ushort_as_half(bits)) : __bfloat162float(__ushort_as_bfloat16(bits));
}

__device__ inline uint16_t narrow(float value, Type type) {
  return type == Type::kFloat16 ? __half_as_ushort(__float2half_rn(value))
                                : __bfloat16_as_ushort(__float2bfloat16_rn(value));
}

// The caller checks for launch errors.
template <typename Job>
void launch(void (*kernel)(Job), int64_t blocks, int threads, Stream stream, const Job& job) {
  kernel<<<static_cast<unsigned>(blocks), threads, 0, static_cast<cudaStream_t>(stream)>>>(job);
}

}  // namespace nmt::kernels::gpu
