#pragma once

#include "backend/cpu/isa/storage.h"

// GEMMs of a sentence's size, for which a library call would cost more than the arithmetic.
namespace nmt::kernels::NMT_ISA {

// result[rows, columns] (+)= left[rows, depth] * right[depth, columns]. Two strides let `left` be read transposed.
struct SmallGemm {
  const float* left;
  int64_t left_row_stride;
  int64_t left_depth_stride;
  const float* right;
  int64_t right_stride;
  Matrix result;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool accumulate;
};

// One tile, held in registers.
template <int Rows, int Vectors, typename Reach>
inline void multiply_tile(const SmallGemm& job, int64_t row, int64_t column, Reach lanes) {
  Floats sums[Rows][Vectors] = {};
  const float* left = job.left + row * job.left_row_stride;
  const float* right = job.right + column;
  for (int64_t k = 0; k < job.depth; ++k, left += job.left_depth_stride, right += job.right_stride) {
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[r][v] += left[r * job.left_row_stride] * lanes.load(right + v * kLanes);
    }
  }
  const Matrix result = part_of(job.result, row, column);
  const bool accumulate = job.accumulate;
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v)
      lanes.store(result, r, v * kLanes, accumulate ? sums[r][v] + lanes.load(result, r, v * kLanes) : sums[r][v]);
  }
}

// The last rows take the one tile that has just their number.
template <int Rows, int Vectors, typename Reach>
inline void multiply_columns(const SmallGemm& job, int64_t row, int64_t column, Reach lanes) {
  for (; row + Rows <= job.rows; row += Rows) multiply_tile<Rows, Vectors>(job, row, column, lanes);
  if constexpr (Rows > 1) {
    if (row < job.rows) multiply_columns<Rows - 1, Vectors>(job, row, column, lanes);
  }
}

[[gnu::noinline]] inline void small_gemm(const SmallGemm job) {
  int64_t column = 0;
  if constexpr (kRegisters >= 32) {
    for (; column + 4 * kLanes <= job.columns; column += 4 * kLanes) multiply_columns<5, 4>(job, 0, column, kAll);
  }
  for (; column + 2 * kLanes <= job.columns; column += 2 * kLanes) multiply_columns<6, 2>(job, 0, column, kAll);
  for (; column + kLanes <= job.columns; column += kLanes) multiply_columns<8, 1>(job, 0, column, kAll);
  if (column < job.columns) multiply_columns<2, 1>(job, 0, column, FirstLanes{{job.columns - column}});
}

}  // namespace nmt::kernels::NMT_ISA
