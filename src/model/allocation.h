#pragma once

#include "model/transformer.h"
#include "runtime/device.h"

namespace nmt {

// Chooses the kernels by their self-tests and, on a GPU, their speed, and allocates the weights, which may run out of
// memory.
void allocate_model(Transformer& model, const Device& device, bool masters_on_host = false);

}  // namespace nmt
