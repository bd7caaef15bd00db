#include "backend/cpu/gemm.h"

#include "backend/cpu/packed_weights.h"
#include "backend/cpu/partition.h"
#include "backend/raw_views.h"
#include "base/units.h"

namespace nmt {
namespace {

constexpr int64_t kColumnMultiple = 64;        // Whole tiles in every instruction set.
constexpr int64_t kProductsForAnElement = 32;  // What Partition counts as one element's work.

float* thread_scratch() {
  struct alignas(64) Scratch {
    std::array<float, kernels::kGemmScratch> floats;
  };
  thread_local const auto scratch = std::make_unique_for_overwrite<Scratch>();
  return scratch->floats.data();
}

// Each thread packs its own rows and columns, so the best grid has the most nearly square cells.
int64_t column_parts(int64_t threads, int64_t rows, int64_t columns) {
  int64_t best = 1;
  for (int64_t parts = 2; parts <= std::min(threads, columns / kColumnMultiple); ++parts) {
    if (threads % parts == 0 && rows * parts / threads + columns / parts < rows * best / threads + columns / best)
      best = parts;
  }
  return best;
}

// For `diagonal`, see kernels::Gemm.
void multiply_on_threads(const kernels::KernelSet& kernels, const Tensor& left, const Tensor& right,
                         const Pointwise& step, const Tensor& residual, const Tensor& result, bool in_float16,
                         int64_t diagonal) {
  const int64_t rows = result.size(0);
  const int64_t columns = result.size(1);
  const Partition parts(rows * columns, divide_rounding_up(left.size(1), kProductsForAnElement));
  const int64_t across = column_parts(parts.count(), rows, columns);
  const int64_t down = parts.count() / across;
  const auto column_edge = [&](int64_t part) {
    return std::min(columns, divide_rounding_up(columns, kColumnMultiple) * part / across * kColumnMultiple);
  };
  const auto job_for = [&](int64_t row, int64_t row_count, int64_t column, int64_t column_count) {
    const StoredOperand a(left, row, 0);
    const StoredOperand b(right, 0, column);
    return kernels::Gemm{.left = {a.matrix, !a.transposed},
                         .right = {b.matrix, b.transposed},
                         .depth = left.size(1),
                         .finish = {{},
                                    row_of(step.bias, column),
                                    rows_from(residual, row, column),
                                    rows_from(result, row, column),
                                    row_count,
                                    column_count,
                                    step.activation,
                                    step.dropout.mask(row),
                                    static_cast<uint32_t>(column)},
                         .scratch = thread_scratch(),
                         .sums_in_float16 = in_float16,
                         .diagonal = diagonal + row - column};
  };
  const float* packed = PackedWeights::find(kernels, job_for(0, rows, 0, columns));
  parts.run([&](int64_t part, int64_t, int64_t) {
    const int64_t row = rows * (part / across) / down;
    const int64_t row_count = rows * (part / across + 1) / down - row;
    const int64_t column = column_edge(part % across);
    if (row_count == 0) return;
    kernels::Gemm job = job_for(row, row_count, column, column_edge(part % across + 1) - column);
    job.packed_right = packed;
    kernels.gemm(job);
  });
}

}  // namespace

void cpu_gemm(const kernels::KernelSet& kernels, const Tensor& left, const Tensor& right, const Pointwise& step,
              const Tensor& residual, const Tensor& result, bool in_float16) {
  multiply_on_threads(kernels, left, right, step, residual, result, in_float16, /*diagonal=*/-result.size(0));
}

void cpu_symmetric_gemm(const kernels::KernelSet& kernels, const Tensor& left, const Tensor& right,
                        const Tensor& result) {
  multiply_on_threads(kernels, left, right, {}, {}, result, /*in_float16=*/false, /*diagonal=*/0);
  kernels.mirror(rows_from(result), result.size(0));
}

}  // namespace nmt
