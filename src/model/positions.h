#pragma once

#include "runtime/host_transfer.h"
#include "spec/model_spec.h"

namespace nmt {

// OpenNMT-tf's and CTranslate2's sinusoids: positions count from 1, and a row is all sines, then all cosines.
class PositionEncoding {
 public:
  static constexpr int64_t kKeptRows = 256;

  // With relative positions, every row is zero.
  void allocate(const ModelSpec& config, c10::Device device) {
    config_ = &config;
    kept_ = compute(0, kKeptRows, device);
  }

  // Rows [first, first + count). Those past the kept ones are computed afresh, so that resting memory never grows.
  Tensor rows(int64_t first, int64_t count) const {
    return first + count <= kKeptRows ? kept_.narrow(0, first, count) : compute(first, count, kept_.device());
  }

 private:
  Tensor compute(int64_t first, int64_t count, c10::Device device) const;

  const ModelSpec* config_ = nullptr;
  Tensor kept_;
};

}  // namespace nmt
