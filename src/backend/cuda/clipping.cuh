#pragma once

#include "backend/cuda/threads.cuh"

// ClipOrSkip's rules.
namespace nmt::kernels::gpu {

struct Verdict {
  float gradient_scale;
  bool skips;
};

// By one thread, since float64 is slow on a GeForce.
__device__ inline Verdict decide(const Clipping& job) {
  __shared__ Verdict verdict;
  if (threadIdx.x == 0) {
    const double norm = sqrt(*job.sum_of_squares) * job.unscale;
    verdict = {static_cast<float>(norm > job.max_norm ? job.unscale * job.max_norm / norm : job.unscale),
               !isfinite(norm) || min(norm, job.max_norm) > job.largest_norm};
  }
  __syncthreads();
  return verdict;
}

}  // namespace nmt::kernels::gpu
