#pragma once

#include "backend/backend.h"

namespace nmt {

// The CPU kernels' mask, in ATen: 0 for a dropped element, the scale for a kept one.
// `rows` and `columns` are int32, and broadcast against each other.
Tensor dropout_mask_values(const Dropout& dropout, const Tensor& rows, const Tensor& columns);

}  // namespace nmt
