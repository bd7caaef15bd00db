#pragma once

#include "backend/cuda/storage.cuh"

namespace nmt::kernels::gpu {

// See AdamParams::lets_rest.
__device__ inline bool all_rest(const Octet& gradients, const Octet& first) {
  float sizes = 0;
  for (int i = 0; i < kOctet; ++i) sizes += fabsf(gradients.at[i]) + fabsf(first.at[i]);
  return sizes == 0;
}

__device__ inline void step_values(const AdamStep& step, float gradient_scale, const Octet& gradients, Octet& first,
                                   Octet& second, Octet& weights) {
  for (int i = 0; i < kOctet; ++i) {
    const float gradient = gradients.at[i] * gradient_scale;
    const bool may_rest = step.lets_rest && gradient == 0;
    if (may_rest && first.at[i] == 0) continue;
    first.at[i] = step.beta_1 * first.at[i] + (1 - step.beta_1) * gradient;
    second.at[i] = step.beta_2 * second.at[i] + (1 - step.beta_2) * gradient * gradient;
    const float update = first.at[i] / (sqrtf(second.at[i]) * step.second_correction + step.epsilon);
    weights.at[i] = weights.at[i] * step.weight_factor - step.step_size * update;
    if (may_rest && fabsf(update) < kLeastUpdate) first.at[i] = 0;
  }
}

}  // namespace nmt::kernels::gpu
