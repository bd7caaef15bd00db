#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "backend/kernels.h"

// This folder is compiled once for each instruction set, in the namespace NMT_ISA. It must use no inline function
// from outside that namespace (the standard library's included), since the linker keeps only one copy of each.
namespace nmt::kernels::NMT_ISA {

#if defined(__AVX512F__)
constexpr int64_t kLanes = 16;
#elif defined(__AVX2__)
constexpr int64_t kLanes = 8;
#else
constexpr int64_t kLanes = 4;
#endif
constexpr int kRegisters = kLanes == 16 ? 32 : 16;

using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Bits = uint32_t __attribute__((vector_size(kLanes * sizeof(float))));

constexpr float kLowest = -3e38F;

inline Floats splat(float value) { return value - Floats{}; }
inline Floats larger(Floats a, Floats b) { return a > b ? a : b; }
inline Floats magnitude(Floats x) { return __builtin_bit_cast(Floats, __builtin_bit_cast(Bits, x) & 0x7fffffffU); }
inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t round_up_to_lanes(int64_t count) { return (count + kLanes - 1) / kLanes * kLanes; }

// The moments of a rare word decay for thousands of steps; as denormals they would slow the whole pass.
inline Floats flush_tiny(Floats value) { return magnitude(value) < 1e-35F ? Floats{} : value; }

inline Bits lane_numbers() {
  Bits numbers{};
  for (uint32_t lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

template <uint32_t Distance, size_t... Lane>
inline Floats swap_lanes(Floats value, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(value, value, (Lane ^ Distance)...);
}

// Folds the lanes as a tree, in log2(kLanes) steps.
template <uint32_t Distance = kLanes / 2, typename Join>
inline float fold_lanes(Floats value, Join join) {
  if constexpr (Distance == 0) {
    return value[0];
  } else {
    const Floats swapped = swap_lanes<Distance>(value, std::make_index_sequence<kLanes>());
    return fold_lanes<Distance / 2>(join(value, swapped), join);
  }
}

inline float sum_of(Floats value) {
  return fold_lanes(value, [](Floats a, Floats b) { return a + b; });
}

inline float max_of(Floats value) {
  return fold_lanes(value, [](Floats a, Floats b) { return larger(a, b); });
}

// Swaps the blocks of `Distance` lanes that lie off the diagonal of the two vectors.
template <uint32_t Distance, size_t... Lane>
[[gnu::always_inline]] inline void exchange_blocks(Floats& upper, Floats& lower,
                                                   std::index_sequence<Lane...> /*lanes*/) {
  const Floats first =
      __builtin_shufflevector(upper, lower, ((Lane & Distance) != 0 ? kLanes + Lane - Distance : Lane)...);
  lower = __builtin_shufflevector(upper, lower, ((Lane & Distance) != 0 ? kLanes + Lane : Lane + Distance)...);
  upper = first;
}

template <uint32_t Distance = kLanes / 2>
[[gnu::always_inline]] inline void transpose(Floats (&square)[kLanes]) {
#pragma GCC unroll 16
  for (uint32_t row = 0; row < kLanes; ++row) {
    if ((row & Distance) == 0)
      exchange_blocks<Distance>(square[row], square[row + Distance], std::make_index_sequence<kLanes>());
  }
  if constexpr (Distance > 1) transpose<Distance / 2>(square);
}

// Lane i gets the sum of vectors[i], which are overwritten.
template <uint32_t Distance = kLanes / 2>
[[gnu::always_inline]] inline Floats sum_of_each(Floats (&vectors)[kLanes]) {
#pragma GCC unroll 8
  for (uint32_t i = 0; i < Distance; ++i) {
    exchange_blocks<Distance>(vectors[i], vectors[i + Distance], std::make_index_sequence<kLanes>());
    vectors[i] += vectors[i + Distance];
  }
  if constexpr (Distance > 1) return sum_of_each<Distance / 2>(vectors);
  return vectors[0];
}

inline Floats square_root(Floats value) {
  for (int64_t lane = 0; lane < kLanes; ++lane) value[lane] = __builtin_sqrtf(value[lane]);
  return value;
}

// e^x for x <= 0, within 3e-7 relative. Below -60 it is 0, so that later products never meet slow denormals.
inline Floats exp_of_negative(Floats x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const Floats shifted = x * 1.44269504F + kRounder;
  const Floats twos = shifted - kRounder;
  const Floats rest = x - twos * 0.693359375F + twos * 2.12194440e-4F;  // ln 2, in two parts.
  Floats series = rest * (1.0F / 720) + 1.0F / 120;
  series = series * rest + 1.0F / 24;
  series = series * rest + 1.0F / 6;
  series = series * rest + 0.5F;
  series = series * rest + 1.0F;
  series = series * rest + 1.0F;
  const auto power_of_two = __builtin_bit_cast(Floats, (__builtin_bit_cast(Bits, shifted) + 127U) << 23U);
  return x < -60.0F ? Floats{} : series * power_of_two;
}

template <typename Word>
inline Word hash(Word value) {
  value = (value ^ (value >> 16U)) * kHashFirstFactor;
  value = (value ^ (value >> 15U)) * kHashSecondFactor;
  return value ^ (value >> 16U);
}

// The dropout mask, either along one row or down kLanes rows.
class DropoutLanes {
 public:
  static DropoutLanes along_row(const DropoutMask& mask, int64_t row, uint32_t first_column = 0) {
    return {mask, lane_numbers() + first_column + row_key(mask, static_cast<uint32_t>(row))};
  }
  static DropoutLanes down_rows(const DropoutMask& mask, int64_t first_row, uint32_t first_column) {
    return {mask, row_key(mask, lane_numbers() + static_cast<uint32_t>(first_row)) + first_column};
  }

  // 0 for a dropped element, the scale for a kept one.
  Floats mask_values(int64_t column) const {
    if (threshold_ == 0) return splat(1);
    return (hash(counters_ + static_cast<uint32_t>(column)) >> 8U) >= threshold_ ? splat(scale_) : Floats{};
  }

 private:
  DropoutLanes(const DropoutMask& mask, Bits counters)
      : counters_(counters), threshold_(mask.threshold), scale_(mask.scale) {}

  template <typename Word>
  static Word row_key(const DropoutMask& mask, Word row) {
    return mask.threshold == 0 ? row : hash(hash(mask.key_low + mask.token_offset + row) ^ mask.key_high);
  }

  Bits counters_;
  uint32_t threshold_;
  float scale_;
};

}  // namespace nmt::kernels::NMT_ISA
