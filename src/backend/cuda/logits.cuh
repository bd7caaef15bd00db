#pragma once

#include "backend/cuda/storage.cuh"

// For kernels with a block for each row of logits. A row may have padding columns, which the bias lacks.
namespace nmt::kernels::gpu {

template <typename Storage>
__device__ Octet load_bias(const float* bias, Columns columns) {
  return columns.has(kOctet - 1) ? Storage::load(bias, columns) : Unaligned::load(bias, columns);
}

// Calls visit(columns, logits + bias) for this thread's share of the block's row. Past the classes, they are kLowest.
template <typename Storage, typename Job, typename Visit>
__device__ void for_each_octet(const Job& job, Visit visit) {
  const auto classes = static_cast<int>(job.classes);
  for (Columns columns{static_cast<int>(threadIdx.x) * kOctet, classes}; columns.has(0);
       columns.first += kThreads * kOctet) {
    Octet logits = Storage::load(job.logits, blockIdx.x, columns);
    const Octet bias = load_bias<Storage>(job.bias, columns);
    for (int i = 0; i < kOctet; ++i) logits.at[i] = columns.has(i) ? logits.at[i] + bias.at[i] : kLowest;
    visit(columns, logits);
  }
}

// The log of a sum of exponentials, in one pass: the sum follows the maximum.
class LogSum {
 public:
  __device__ void add(const Octet& logits) {
    const float before = maximum_;
    for (const float logit : logits.at) maximum_ = fmaxf(maximum_, logit);
    total_ *= __expf(before - maximum_);
    for (const float logit : logits.at) total_ += __expf(logit - maximum_);
  }

  __device__ float of_block() const {
    const float maximum = across_block(maximum_, Larger());
    return maximum + logf(across_block(total_ * __expf(maximum_ - maximum)));
  }

 private:
  float maximum_ = kLowest;
  float total_ = 0;
};

}  // namespace nmt::kernels::gpu
