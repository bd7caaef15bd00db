#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/kernels.h"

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

using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Bits = uint32_t __attribute__((vector_size(kLanes * sizeof(float))));

constexpr float kLowest = -3e38F;

inline Floats splat(float value) { return value - Floats{}; }
inline Floats larger(Floats a, Floats b) { return a > b ? a : b; }
inline Floats magnitude(Floats x) { return __builtin_bit_cast(Floats, __builtin_bit_cast(Bits, x) & 0x7fffffffU); }
inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t round_up_to_lanes(int64_t count) { return (count + kLanes - 1) / kLanes * kLanes; }

inline Bits lane_numbers() {
  Bits numbers{};
  for (uint32_t lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

// Kernels reach memory through one of these two, so that one body serves whole vectors and a row's tail.
struct AllLanes {
  static Floats load(const float* from) {
    Floats value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
  }
  static void store(float* to, Floats value) { __builtin_memcpy(to, &value, sizeof value); }
  static Floats or_else(Floats value, float /*filler*/) { return value; }
};

struct FirstLanes {
  int64_t count;

  Floats load(const float* from) const {
    Floats value{};
    for (int64_t lane = 0; lane < count; ++lane) value[lane] = from[lane];
    return value;
  }
  void store(float* to, Floats value) const {
    for (int64_t lane = 0; lane < count; ++lane) to[lane] = value[lane];
  }
  Floats or_else(Floats value, float filler) const {
    return lane_numbers() < static_cast<uint32_t>(count) ? value : splat(filler);
  }
};

// Calls body(index, lanes) for each vector of [0, count).
template <typename Body>
[[gnu::always_inline]] inline void for_each_vector(int64_t count, Body body) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) body(index, AllLanes{});
  if (index < count) body(index, FirstLanes{count - index});
}

template <uint32_t Distance, size_t... Lane>
inline Floats swap_lanes(Floats value, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(value, value, (Lane ^ Distance)...);
}

// Folds the lanes as a tree, in log2(kLanes) steps.
template <uint32_t Distance = kLanes / 2, typename Combine>
inline float fold_lanes(Floats value, Combine combine) {
  if constexpr (Distance == 0) {
    return value[0];
  } else {
    const Floats swapped = swap_lanes<Distance>(value, std::make_index_sequence<kLanes>());
    return fold_lanes<Distance / 2>(combine(value, swapped), combine);
  }
}

inline float sum_of(Floats value) {
  return fold_lanes(value, [](Floats a, Floats b) { return a + b; });
}

inline float max_of(Floats value) {
  return fold_lanes(value, [](Floats a, Floats b) { return larger(a, b); });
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

// The dropout mask of one row.
class RowDropout {
 public:
  RowDropout(const DropoutMask& mask, int64_t row, uint32_t first_column = 0)
      : counters_(lane_numbers() + first_column +
                  hash(hash(mask.key_low + mask.first_place + static_cast<uint32_t>(row)) ^ mask.key_high)),
        threshold_(mask.threshold),
        scale_(mask.scale) {}

  // 0 for a dropped element, the scale for a kept one.
  Floats factors(int64_t column) const {
    if (threshold_ == 0) return splat(1);
    return (hash(counters_ + static_cast<uint32_t>(column)) >> 8U) >= threshold_ ? splat(scale_) : Floats{};
  }

 private:
  Bits counters_;
  uint32_t threshold_;
  float scale_;
};

}  // namespace nmt::kernels::NMT_ISA
