#pragma once

namespace nmt::kernels::gpu {

// One pair of a head's columns, by an angle of the rotary positions.
__device__ inline void turn(float& first, float& second, float cosine, float sine) {
  const float turned = first * cosine - second * sine;
  second = second * cosine + first * sine;
  first = turned;
}

}  // namespace nmt::kernels::gpu
