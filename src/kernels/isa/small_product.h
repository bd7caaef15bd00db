#pragma once

#include "kernels/isa/vector.h"

// Matrix products of a sentence's size, for which a library call would cost more than the arithmetic.
namespace nmt::kernels::NMT_ISA {

// result[rows, columns] (+)= left[rows, depth] * right[depth, columns]. Two strides let `left` be read transposed.
struct SmallProduct {
  const float* left;
  int64_t left_row_stride;
  int64_t left_depth_stride;
  const float* right;
  int64_t right_stride;
  float* result;
  int64_t result_stride;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool accumulate;
};

// One tile, held in registers.
template <int Rows, int Vectors, typename Lanes>
inline void multiply_tile(const SmallProduct& product, int64_t row, int64_t column, Lanes lanes) {
  Floats sums[Rows][Vectors] = {};
  const float* left = product.left + row * product.left_row_stride;
  const float* right = product.right + column;
  for (int64_t k = 0; k < product.depth; ++k, left += product.left_depth_stride, right += product.right_stride) {
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; ++v)
        sums[r][v] += left[r * product.left_row_stride] * lanes.load(right + v * kLanes);
    }
  }
#pragma GCC unroll 4
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 2
    for (int v = 0; v < Vectors; ++v) {
      float* result = product.result + (row + r) * product.result_stride + column + v * kLanes;
      lanes.store(result, product.accumulate ? sums[r][v] + lanes.load(result) : sums[r][v]);
    }
  }
}

template <int Rows>
inline void multiply_rows(const SmallProduct& product, int64_t row) {
  int64_t column = 0;
  for (; column + 2 * kLanes <= product.columns; column += 2 * kLanes) {
    multiply_tile<Rows, 2>(product, row, column, AllLanes{});
  }
  for_each_vector(product.columns - column,
                  [&](int64_t offset, auto lanes) { multiply_tile<Rows, 1>(product, row, column + offset, lanes); });
}

inline void multiply(const SmallProduct product) {
  int64_t row = 0;
  for (; row + 4 <= product.rows; row += 4) multiply_rows<4>(product, row);
  if (product.rows - row == 3) multiply_rows<3>(product, row);
  if (product.rows - row == 2) multiply_rows<2>(product, row);
  if (product.rows - row == 1) multiply_rows<1>(product, row);
}

}  // namespace nmt::kernels::NMT_ISA
