#include "libraries/matrix.h"

#include <algorithm>
#include <vector>

#include "libraries/simulator.h"
#include "ptx/float_environment.h"
#include "ptx/numbers.h"

namespace simulator {
namespace {

// Calls visit(elements) with a typed pointer to one matrix of the batch.
template <typename Visit>
void with_elements(const Matrix& matrix, long batch, const Visit& visit) {
  char* start = bytes_of(matrix.data) + batch * matrix.batch_stride * matrix.element();
  switch (matrix.type) {
    case CUDA_R_16F:
      return visit(reinterpret_cast<ptx::Half*>(start));
    case CUDA_R_16BF:
      return visit(reinterpret_cast<ptx::BFloat16*>(start));
    case CUDA_R_32F:
      return visit(reinterpret_cast<float*>(start));
    default:
      return visit(reinterpret_cast<double*>(start));
  }
}

// An operand as the GEMM sees it: transposed, widened, and without gaps between its columns.
template <typename Sum>
std::vector<Sum> pack(const Matrix& matrix, long batch, Arithmetic arithmetic) {
  std::vector<Sum> packed(matrix.rows * matrix.columns);
  const long row_step = matrix.is_transposed ? matrix.columns : 1, column_step = matrix.is_transposed ? 1 : matrix.rows;
  with_elements(matrix, batch, [&](const auto* elements) {
    for (long column = 0; column < matrix.columns; ++column) {
      for (long row = 0; row < matrix.rows; ++row)
        packed[row * row_step + column * column_step] = ptx::widen(elements[column * matrix.leading + row]);
    }
  });
  if (arithmetic == Arithmetic::kTf32) std::ranges::transform(packed, packed.begin(), ptx::round_to_tf32);
  return packed;
}

double scalar(const void* pointer, Arithmetic arithmetic) {
  const char* bytes = bytes_of(pointer);
  if (arithmetic == Arithmetic::kFloat16) return ptx::widen(*reinterpret_cast<const ptx::Half*>(bytes));
  return arithmetic == Arithmetic::kFloat64 ? *reinterpret_cast<const double*>(bytes)
                                            : *reinterpret_cast<const float*>(bytes);
}

template <typename Sum>
void multiply_one(Sum alpha, const Matrix& a, const Matrix& b, Sum beta, const Matrix& c, long batch,
                  Arithmetic arithmetic, const Epilogue& epilogue) {
  const long depth = alpha == 0 ? 0 : a.is_transposed ? a.rows : a.columns;
  const std::vector<Sum> left = pack<Sum>(a, batch, arithmetic), right = pack<Sum>(b, batch, arithmetic);
  std::vector<Sum> sums(c.rows);
  for (long column = 0; column < c.columns; ++column) {
    std::ranges::fill(sums, 0);
    for (long k = 0; k < depth; ++k) {
      const Sum factor = right[column * depth + k];
      for (long row = 0; row < c.rows; ++row) sums[row] = std::fma(left[k * c.rows + row], factor, sums[row]);
      if (arithmetic != Arithmetic::kFloat16 || (k % 16 != 15 && k + 1 < depth)) continue;  // As one mma rounds.
      for (Sum& sum : sums) sum = ptx::widen(ptx::narrow<ptx::Half>(sum));
    }
    with_elements(c, batch, [&]<typename T>(T* elements) {
      for (long row = 0; row < c.rows; ++row) {
        T& result = elements[column * c.leading + row];
        const T& addend =
            epilogue.addend == nullptr
                ? result
                : reinterpret_cast<const T*>(bytes_of(epilogue.addend))[batch * c.batch_stride + (&result - elements)];
        Sum sum = alpha * sums[row] + (beta == 0 ? 0 : beta * ptx::widen(addend));
        if (epilogue.bias != nullptr) sum += ptx::widen(reinterpret_cast<const T*>(bytes_of(epilogue.bias))[row]);
        result = ptx::narrow<T>(epilogue.has_relu && sum < 0 ? Sum(0) : sum);
      }
    });
  }
}

}  // namespace

void multiply(const void* alpha, const Matrix& a, const Matrix& b, const void* beta, const Matrix& c, long batches,
              Arithmetic arithmetic, const Epilogue& epilogue) {
  const ptx::DefaultFloatEnvironment environment;
  const double scale = scalar(alpha, arithmetic), kept = scalar(beta, arithmetic);
  for (long batch = 0; batch < batches; ++batch) {
    if (arithmetic == Arithmetic::kFloat64) {
      multiply_one<double>(scale, a, b, kept, c, batch, arithmetic, epilogue);
    } else {
      multiply_one<float>(scale, a, b, kept, c, batch, arithmetic, epilogue);
    }
  }
}

}  // namespace simulator
