#pragma once

#include "runtime/host_transfer.h"

namespace nmt {

// OpenNMT-tf's and CTranslate2's sinusoids: positions count from 1, and a row is all sines, then all cosines.
class PositionEncoding {
 public:
  static constexpr int64_t kKeptRows = 256;

  void allocate(int64_t width, c10::Device device) { kept_ = compute(0, kKeptRows, width, device); }

  // Rows [first, first + count). Those past the kept ones are computed afresh, so that resting memory never grows.
  Tensor rows(int64_t first, int64_t count) const {
    return first + count <= kKeptRows ? kept_.narrow(0, first, count)
                                      : compute(first, count, kept_.size(1), kept_.device());
  }

 private:
  static Tensor compute(int64_t first, int64_t count, int64_t width, c10::Device device);

  Tensor kept_;
};

}  // namespace nmt
