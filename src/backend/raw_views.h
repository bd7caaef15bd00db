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

inline kernels::Rotate rotate_job(const Tensor& heads, const Rotation& rotation, Direction direction, int64_t first,
                                  int64_t rows) {
  const int64_t depth = rotation.table.size(1);
  return {rows_from(heads, first),
          row_of(rotation.table),
          rotation.rows.data_ptr<int32_t>() + first,
          rows,
          heads.size(1) / depth,
          depth,
          rotation.interleaved,
          direction == Direction::kForward ? 1.0F : -1.0F};
}

inline kernels::Scoring raw_scoring(const AttentionScoring& scoring, int64_t depth) {
  return {scoring.is_scaled ? 1 / std::sqrt(static_cast<float>(depth)) : 1,
          scoring.farthest(),
          row_of(scoring.relative.keys),
          row_of(scoring.relative.values),
          row_of(scoring.bias.table),
          scoring.bias.table.defined() ? scoring.bias.buckets.data_ptr<int32_t>() : nullptr};
}

inline kernels::Widen widen_job(const StoredMatrix& matrix, const RowChoice& choice, float factor, const Tensor& output,
                                int64_t first, int64_t rows) {
  return {matrix.stored.values.data_ptr(),
          row_of(matrix.stored.scales),
          matrix.stored.format(),
          row_of(matrix.own_rows),
          matrix.first_own_row,
          matrix.own_rows.defined() ? matrix.own_rows.size(0) : 0,
          choice.ids.defined() ? choice.ids.data_ptr<int32_t>() + first : nullptr,
          choice.first + first,
          factor,
          rows_from(output, first),
          rows,
          output.size(1)};
}

inline kernels::CompactSegment compact_segment(const CompactBuffers& buffers) {
  const auto moment = [](const StoredTensor& stored) {
    return kernels::Moment{stored.defined() ? stored.values.data_ptr() : nullptr, row_of(stored.scales)};
  };
  return {buffers.weights.data_ptr(),
          row_of(buffers.gradients),
          moment(buffers.first_moments),
          moment(buffers.second_moments),
          buffers.weights.numel(),
          static_cast<uint32_t>(buffers.rounding_key),
          static_cast<uint32_t>(buffers.rounding_key >> 32U),
          buffers.weights.scalar_type() == at::kBFloat16};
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
