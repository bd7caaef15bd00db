#pragma once

#include <ATen/Parallel.h>

#include <algorithm>

#include "runtime/host_transfer.h"

namespace nmt {

// `rows` rows of `width` elements, cut into one part for each thread that is worth waking.
class Partition {
 public:
  Partition(int64_t rows, int64_t width)
      : rows_(rows),
        count_(std::clamp<int64_t>(std::min(rows, rows * width / kElementsWorthAThread), 1,
                                   at::in_parallel_region() ? 1 : at::get_num_threads())) {}
  explicit Partition(const Tensor& matrix) : Partition(matrix.size(0), matrix.size(1)) {}

  int64_t count() const { return count_; }

  // Calls body(part, first_row, row_count).
  template <typename Body>
  void run(const Body& body) const {
    at::parallel_for(0, count_, 1, [&](int64_t first, int64_t end) {
      for (int64_t part = first; part < end; ++part) {
        const int64_t row = rows_ * part / count_;
        body(part, row, rows_ * (part + 1) / count_ - row);
      }
    });
  }

 private:
  static constexpr int64_t kElementsWorthAThread = 8192;

  int64_t rows_;
  int64_t count_;
};

}  // namespace nmt
