#pragma once

#include <functional>

#include "kernels/gpu/gpu_kernels.h"
#include "ops/ops.h"

namespace nmt {

// Calls its argument with the stream to queue on, and throws if the launch failed.
using Launcher = std::function<void(const std::function<void(kernels::gpu::Stream)>&)>;

// The operations that kernels/gpu has. It is built only where those kernels are: in a CUDA build, and in the tests.
std::unique_ptr<Ops> make_gpu_ops(c10::Device device, Launcher launcher);

}  // namespace nmt
