#pragma once

#include <vector>

#include "backend/kernels.h"

namespace nmt::kernels {

// Those that this processor can run, fastest first.
std::vector<const KernelSet*> available_kernel_sets();

}  // namespace nmt::kernels
