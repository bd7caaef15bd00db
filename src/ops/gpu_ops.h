#pragma once

#include "ops/ops.h"

namespace nmt {

// The operations that kernels/gpu has. Only in a CUDA build.
std::unique_ptr<Ops> make_gpu_ops(c10::Device device);

}  // namespace nmt
