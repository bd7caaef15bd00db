#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "base/random.h"

namespace nmt {

// A shuffle of [0, size) that stores nothing, so that any position can be read at once: a Feistel network over the
// next even power of two, applied again until the result is in range.
class Permutation {
 public:
  Permutation(int64_t size, uint64_t key)
      : size_(size), key_(key), half_bits_(std::max<uint64_t>(2, (std::bit_width(size_) + 1) / 2)) {}

  int64_t operator[](int64_t position) const {
    uint64_t value = scramble(position);
    while (value >= size_) value = scramble(value);
    return static_cast<int64_t>(value);
  }

 private:
  static constexpr uint64_t kRounds = 6;

  uint64_t scramble(uint64_t value) const {
    const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
    uint64_t left = value >> half_bits_;
    uint64_t right = value & mask;
    for (uint64_t round = 0; round < kRounds; ++round) {
      left = std::exchange(right, left ^ (mix64(key_ ^ (right * kRounds + round)) & mask));
    }
    return (left << half_bits_) | right;
  }

  uint64_t size_;
  uint64_t key_;
  uint64_t half_bits_;
};

}  // namespace nmt
