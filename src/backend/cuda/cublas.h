#pragma once

#include "backend/backend.h"

// GEMMs on the current stream, with LibTorch's handles and workspaces. The operands may be transposed views.
namespace nmt::cublas {

// result (+)= left * right. The result is float32, or has the operands' type.
void gemm(const Tensor& left, const Tensor& right, const Tensor& result, Write write);

// result = relu(factor * left * right + addend_factor * addend + bias), for matrices or batches of them, of one type.
struct Matmul {
  Tensor left;
  Tensor right;
  Tensor result;
  float factor = 1;
  Tensor addend;  // Optional; laid out like the result.
  float addend_factor = 0;
  Tensor bias;        // Optional.
  bool relu = false;  // Only with a bias.
  bool sums_in_float16 = false;
};

// Through cuBLASLt, since at::addmm hides its errors. False, with nothing done, if it has no algorithm for these.
[[nodiscard]] bool matmul(const Matmul& job);

}  // namespace nmt::cublas
