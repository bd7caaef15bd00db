#include "lexicon/sparse_matrix.h"

#include <array>
#include <numeric>

#include "base/parallel.h"

namespace nmt {

SparseMatrix::SparseMatrix(size_t size, std::span<const Element> elements)
    : row_starts_(size + 1), elements_(elements.size()) {
  for (const Element& element : elements) ++row_starts_[element.row + 1];
  std::partial_sum(row_starts_.begin(), row_starts_.end(), row_starts_.begin());
  std::vector<size_t> next = row_starts_;
  for (const Element& element : elements) elements_[next[element.row]++] = element;
}

SparseMatrix SparseMatrix::transposed() const {
  std::vector<Element> elements = elements_;
  for (Element& element : elements) std::swap(element.row, element.column);
  return {size(), elements};
}

void SparseMatrix::add_product(std::span<const float> dense, std::span<float> sums, int threads) const {
  const size_t width = dense.size() / size();
  parallel_for(size(), threads, [&](size_t row) {
    for (size_t at = row_starts_[row]; at < row_starts_[row + 1]; ++at) {
      const Element element = elements_[at];
      for (size_t first = 0; first < width; first += kColumnMultiple) {
        std::array<float, kColumnMultiple> piece{};  // A copy of a fixed size, which the compiler makes vectors of.
        std::copy_n(&dense[element.column * width + first], kColumnMultiple, piece.begin());
        float* const sum = &sums[row * width + first];
#pragma GCC unroll 16
        for (size_t i = 0; i < kColumnMultiple; ++i) sum[i] += element.value * piece[i];
      }
    }
  });
}

}  // namespace nmt
