#pragma once

#include "backend/backend.h"

namespace nmt {

// result = residual + step(left * right), on all threads. Every large GEMM on the CPU goes through here.
// It takes no tensor memory, and its result doesn't depend on the number of threads.
void cpu_gemm(const kernels::KernelSet& kernels, const Tensor& left, const Tensor& right, const Pointwise& step,
              const Tensor& residual, const Tensor& result, bool in_float16 = false);

// For a product that is known to be symmetric. It has the same bits, for little over half the work.
void cpu_symmetric_gemm(const kernels::KernelSet& kernels, const Tensor& left, const Tensor& right,
                        const Tensor& result);

}  // namespace nmt
