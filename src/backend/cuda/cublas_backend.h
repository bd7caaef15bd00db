#pragma once

#include "backend/backend.h"

namespace nmt {

// The GEMMs of a GPU. 16-bit operands are summed in float32 into a result of either type, so weight gradients are added
// in place, and can't overflow.
std::unique_ptr<Backend> make_cublas_backend(c10::Device device);

}  // namespace nmt
