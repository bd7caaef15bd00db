// A cuBLAS operand, and arithmetic on such operands.
#pragma once

#include <library_types.h>

#include <cstddef>
#include <cstdint>

namespace simulator {

// Column-major. `rows` and `columns` are as it is stored, before any transposing.
struct Matrix {
  const void* data;
  cudaDataType type;
  long leading;
  long batch_stride = 0;
  long rows = 0, columns = 0;
  bool is_transposed = false;

  size_t element() const { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }
  const char* name() const {
    return type == CUDA_R_64F ? "f64" : type == CUDA_R_32F ? "f32" : type == CUDA_R_16F ? "f16" : "bf16";
  }
  const char* start() const { return static_cast<const char*>(data); }
  size_t bytes(long batches) const {
    return ((batches - 1) * batch_stride + (columns - 1) * leading + rows) * element();
  }
  bool is_aligned(size_t to) const {
    return reinterpret_cast<uintptr_t>(data) % to == 0 && leading * element() % to == 0;
  }
};

// kSplit sums each half of the terms in float32, and rounds both to the result's 16 bits before it adds them.
enum class Arithmetic { kFloat16, kSplit, kTf32, kFloat32, kFloat64 };

struct Epilogue {
  const void* bias = nullptr;  // One for each row of the result, in its type.
  bool has_relu = false;
  const void* addend = nullptr;  // Read in place of the result, whose layout it has.

  // A bit for each element, the lowest first. ReLU writes it, and without ReLU it says which elements are kept.
  void* mask = nullptr;
  long mask_leading = 0;          // In bits.
  void* bias_gradient = nullptr;  // Gets the sum of the result's columns, in its type.
};

// c = epilogue(alpha * a * b + beta * c), rounded once to c's type. The scalars have the arithmetic's type. With a beta
// of 0, c is not read.
void multiply(const void* alpha, const Matrix& a, const Matrix& b, const void* beta, const Matrix& c, long batches,
              Arithmetic arithmetic, const Epilogue& epilogue = {});

}  // namespace simulator
