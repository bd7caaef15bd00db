#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "backend/kernels.h"

namespace nmt {

// With only a few rows, as in a step of decoding, packing a weight takes longer than multiplying by it. While this
// lives, such GEMMs of the thread that made it pack each weight only once. No bit of a result changes.
class PackedWeights {
 public:
  static constexpr int64_t kMostRows = 96;

  // The weights that start at these addresses must stay as they are.
  explicit PackedWeights(const std::vector<const void*>& weights);
  ~PackedWeights();
  PackedWeights(const PackedWeights&) = delete;
  PackedWeights& operator=(const PackedWeights&) = delete;

  // For Gemm::packed_right, of the whole product. Null if it is no such weight, or there is no room for it.
  static const float* find(const kernels::KernelSet& kernels, const kernels::Gemm& job);

 private:
  struct alignas(64) Line {
    float words[16];
  };
  struct Packed {
    std::unique_ptr<Line[]> lines;
    int64_t columns = 0;
  };

  PackedWeights* outer_;
  std::unordered_map<const void*, Packed> weights_;
  int64_t bytes_ = 0;
};

}  // namespace nmt
