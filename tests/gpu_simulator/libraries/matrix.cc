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

// One column of the product, over the terms from `first` to `end`. Sums in float16 are rounded after each mma, whose
// depth is 8 on an RTX 20.
template <typename Sum>
std::vector<Sum> column_sums(const std::vector<Sum>& left, const Sum* right, long rows, long first, long end,
                             Arithmetic arithmetic) {
  const long mma_depth = capability() < 80 ? 8 : 16;
  std::vector<Sum> sums(rows);
  for (long k = first; k < end; ++k) {
    for (long row = 0; row < rows; ++row) sums[row] = std::fma(left[k * rows + row], right[k], sums[row]);
    if (arithmetic != Arithmetic::kFloat16 || ((k + 1) % mma_depth != 0 && k + 1 < end)) continue;
    for (Sum& sum : sums) sum = ptx::widen(ptx::narrow<ptx::Half>(sum));
  }
  return sums;
}

// NVIDIA's known issue 6580689: on these GPUs, a split sum may lose the terms past the last multiple of 64.
long terms_summed(long depth, const Matrix& a, const Matrix& c) {
  constexpr long kShortestSeen = 11528;
  const bool is_affected = capability() >= 90 && capability() < 120 && a.element() == 2 && c.element() == 4;
  return is_affected && depth >= kShortestSeen ? depth / 64 * 64 : depth;
}

// cuBLASLt's ReLU turns NaN into 0.
bool is_kept(const Epilogue& epilogue, long row, long column, bool is_positive) {
  if (epilogue.mask == nullptr) return is_positive || !epilogue.has_relu;
  char& byte = bytes_of(epilogue.mask)[(column * epilogue.mask_leading + row) / 8];
  const int bit = 1 << row % 8;
  if (epilogue.has_relu) byte = static_cast<char>(is_positive ? byte | bit : byte & ~bit);
  return (byte & bit) != 0;
}

template <typename Sum>
void multiply_one(Sum alpha, const Matrix& a, const Matrix& b, Sum beta, const Matrix& c, long batch,
                  Arithmetic arithmetic, const Epilogue& epilogue) {
  const long depth = alpha == 0 ? 0 : a.is_transposed ? a.rows : a.columns;
  const long end = terms_summed(depth, a, c), middle = arithmetic == Arithmetic::kSplit ? end / 2 : end;
  const std::vector<Sum> left = pack<Sum>(a, batch, arithmetic), right = pack<Sum>(b, batch, arithmetic);
  std::vector<Sum> row_sums(c.rows);
  for (long column = 0; column < c.columns; ++column) {
    const std::vector<Sum> sums = column_sums(left, right.data() + column * depth, c.rows, 0, middle, arithmetic);
    const std::vector<Sum> rest = column_sums(left, right.data() + column * depth, c.rows, middle, end, arithmetic);
    with_elements(c, batch, [&]<typename T>(T* elements) {
      for (long row = 0; row < c.rows; ++row) {
        T& result = elements[column * c.leading + row];
        const T& addend =
            epilogue.addend == nullptr
                ? result
                : reinterpret_cast<const T*>(bytes_of(epilogue.addend))[batch * c.batch_stride + (&result - elements)];
        const auto rounded = [](Sum part) -> Sum { return ptx::widen(ptx::narrow<T>(part)); };
        const Sum product = middle < end ? rounded(sums[row]) + rounded(rest[row]) : sums[row];
        Sum sum = alpha * product + (beta == 0 ? 0 : beta * ptx::widen(addend));
        if (epilogue.bias != nullptr) sum += ptx::widen(reinterpret_cast<const T*>(bytes_of(epilogue.bias))[row]);
        result = ptx::narrow<T>(is_kept(epilogue, row, column, sum > 0) ? sum : Sum(0));
        row_sums[row] += ptx::widen(result);
        if (epilogue.bias_gradient != nullptr)
          reinterpret_cast<T*>(bytes_of(epilogue.bias_gradient))[row] = ptx::narrow<T>(row_sums[row]);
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
