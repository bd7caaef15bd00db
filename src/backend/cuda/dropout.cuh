#pragma once

#include "backend/cuda/storage.cuh"

// DropoutMask's rule.
namespace nmt::kernels::gpu {

__device__ inline uint32_t hash(uint32_t value) {
  value = (value ^ (value >> 16U)) * kHashFirstFactor;
  value = (value ^ (value >> 15U)) * kHashSecondFactor;
  return value ^ (value >> 16U);
}

__device__ inline uint32_t row_key(const DropoutMask& mask, int64_t row) {
  return hash(hash(mask.key_low + mask.token_offset + static_cast<uint32_t>(row)) ^ mask.key_high);
}

// 0 for a dropped element, the scale for a kept one.
__device__ inline float mask_value(const DropoutMask& mask, uint32_t key_of_row, uint32_t column) {
  return hash(key_of_row + column) >> 8U >= mask.threshold ? mask.scale : 0;
}

__device__ inline void drop_out(const DropoutMask& mask, int64_t row, uint32_t first_column, Octet& values) {
  if (mask.threshold == 0) return;
  const uint32_t key = row_key(mask, row);
  for (int i = 0; i < kOctet; ++i) values.at[i] *= mask_value(mask, key, first_column + i);
}

}  // namespace nmt::kernels::gpu
