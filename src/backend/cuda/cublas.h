#pragma once

#include "backend/backend.h"

// GEMMs on the current stream, with LibTorch's handles and workspaces. The operands may be transposed views.
namespace nmt::cublas {

// result (+)= left * right. The result is float32, or has the operands' type.
void gemm(const Tensor& left, const Tensor& right, const Tensor& result, Write write);

// A muon::Multiply.
void batched_gemm(const Tensor& left, const Tensor& right, float factor, const Tensor& addend, float addend_factor,
                  const Tensor& result);

// What follows the product. A mask is as in Pointwise.
enum class Finish : uint8_t {
  kNothing,
  kBias,
  kBiasAndRelu,   // Fills the mask, if there is one.
  kReluBackward,  // Reads the mask. The bias, if there is one, is replaced by the sum of the result's rows.
};

// result = finish(factor * left * right + addend_factor * addend), for matrices or batches of them, of one type.
struct Matmul {
  Tensor left;
  Tensor right;
  Tensor result;
  float factor = 1;
  Tensor addend;  // Optional; laid out like the result.
  float addend_factor = 0;
  Finish finish = Finish::kNothing;
  Tensor bias;
  Tensor relu_mask;
  bool sums_in_float16 = false;
};

// Through cuBLASLt, since at::addmm hides its errors. False, with nothing done, if it has no algorithm for these.
[[nodiscard]] bool matmul(const Matmul& job);

}  // namespace nmt::cublas
