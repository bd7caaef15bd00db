#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace nmt {

// A square matrix that is mostly zeros, stored by rows.
class SparseMatrix {
 public:
  struct Element {
    uint32_t row;
    uint32_t column;
    float value;
  };

  // The widths of the dense matrices below are multiples of this.
  static constexpr size_t kColumnMultiple = 16;

  // Elements in the same place add up.
  SparseMatrix(size_t size, std::span<const Element> elements);

  SparseMatrix transposed() const;

  // sums += this * dense. Both are [size, any width]. The result doesn't depend on the number of threads.
  void add_product(std::span<const float> dense, std::span<float> sums, int threads) const;

 private:
  size_t size() const { return row_starts_.size() - 1; }

  std::vector<size_t> row_starts_;
  std::vector<Element> elements_;
};

}  // namespace nmt
