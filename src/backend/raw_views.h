#pragma once

#include "backend/backend.h"

// Tensors as the kernels take them. An undefined tensor gives a null pointer.
namespace nmt {

inline float* row_of(const Tensor& tensor, int64_t row = 0) {
  return tensor.defined() ? tensor.data_ptr<float>() + row * tensor.stride(0) : nullptr;
}

inline kernels::Matrix rows_from(const Tensor& tensor, int64_t row = 0, int64_t column = 0) {
  if (!tensor.defined()) return {};
  const kernels::Type narrow = tensor.scalar_type() == at::kHalf ? kernels::Type::kFloat16 : kernels::Type::kBfloat16;
  return {static_cast<char*>(tensor.data_ptr()) +
              (row * tensor.stride(0) + column * tensor.stride(1)) * tensor.element_size(),
          tensor.stride(0), tensor.scalar_type() == at::kFloat ? kernels::Type::kFloat32 : narrow};
}

// An operand of a GEMM, which may be a transposed view.
struct StoredOperand {
  StoredOperand(const Tensor& operand, int64_t row, int64_t column)
      : transposed(operand.stride(1) != 1 || operand.stride(0) < operand.size(1)),
        matrix(rows_from(operand, row, column)) {
    if (transposed) matrix.stride = std::max(operand.stride(1), operand.size(0));
  }

  bool transposed;
  kernels::Matrix matrix;
};

}  // namespace nmt
