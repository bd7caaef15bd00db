#pragma once

#include "ops/ops.h"

namespace nmt {

// Every large matrix product on the CPU goes through here: oneDNN where the build found it, at::mm otherwise.
void cpu_multiply(const Tensor& left, const Tensor& right, const Tensor& result, Write write);

const char* cpu_product_library();

}  // namespace nmt
