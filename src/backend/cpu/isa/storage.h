#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "backend/cpu/isa/vector.h"

// Between float32 vectors and memory of any type.
namespace nmt::kernels::NMT_ISA {

#ifdef __AVX512BF16__
constexpr bool kMultipliesBfloat16 = true;
#else
constexpr bool kMultipliesBfloat16 = false;
#endif

constexpr int64_t kCacheLine = 64;

using Halves = uint16_t __attribute__((vector_size(kLanes * sizeof(uint16_t))));

#if defined(__AVX512F__)
// The masked forms, since the plain ones make GCC warn of an uninitialised value in its own header.
constexpr __mmask16 kEveryLane = 0xffff;
inline Bits extend(Halves halves) { return Bits(_mm512_maskz_cvtepu16_epi32(kEveryLane, __m256i(halves))); }
inline Floats from_float16(Halves halves) { return _mm512_maskz_cvtph_ps(kEveryLane, __m256i(halves)); }
inline Halves to_float16(Floats value) {
  return Halves(_mm512_maskz_cvtps_ph(kEveryLane, value, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(__AVX2__)
inline Bits extend(Halves halves) { return Bits(_mm256_cvtepu16_epi32(__m128i(halves))); }
inline Floats from_float16(Halves halves) { return _mm256_cvtph_ps(__m128i(halves)); }
inline Halves to_float16(Floats value) { return Halves(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)); }
#else
inline Bits extend(Halves halves) { return __builtin_convertvector(halves, Bits); }
inline Floats from_float16(Halves halves) {
  Floats value{};
  for (int lane = 0; lane < kLanes; ++lane) {
    const uint16_t bits = halves[lane];
    value[lane] = __builtin_bit_cast(_Float16, bits);
  }
  return value;
}
inline Halves to_float16(Floats value) {
  Halves halves{};
  for (int lane = 0; lane < kLanes; ++lane)
    halves[lane] = __builtin_bit_cast(uint16_t, static_cast<_Float16>(value[lane]));
  return halves;
}
#endif

inline Floats from_bfloat16(Halves halves) { return __builtin_bit_cast(Floats, extend(halves) << 16U); }

inline Halves to_bfloat16(Floats value) {
#ifdef __AVX512BF16__
  return __builtin_bit_cast(Halves, _mm512_cvtneps_pbh(value));
#else
  const auto bits = __builtin_bit_cast(Bits, value);
  const Bits nearest_even = (bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U;
  return __builtin_convertvector((bits & 0x7fffffffU) > 0x7f800000U ? Bits{} + 0x7fc0U : nearest_even, Halves);
#endif
}

inline int64_t element_bytes(Type type) { return type == Type::kFloat32 ? 4 : 2; }

inline Matrix part_of(const Matrix& matrix, int64_t row, int64_t column) {
  if (matrix.data == nullptr) return matrix;
  return {static_cast<char*>(matrix.data) + (row * matrix.stride + column) * element_bytes(matrix.type), matrix.stride,
          matrix.type};
}

// Kernels reach memory through AllLanes or FirstLanes, so that one body serves whole vectors and a row's tail.
template <typename Extent>
struct Lanes : Extent {
  Floats load(const float* from) const { return this->template read<Floats>(from); }
  void store(float* to, Floats value) const { this->write(to, value); }

  [[gnu::always_inline]] Floats load(const Matrix& matrix, int64_t row, int64_t column) const {
    const int64_t at = row * matrix.stride + column;
    if (matrix.type == Type::kFloat32) return load(static_cast<const float*>(matrix.data) + at);
    const auto halves = this->template read<Halves>(static_cast<const uint16_t*>(matrix.data) + at);
    return matrix.type == Type::kFloat16 ? from_float16(halves) : from_bfloat16(halves);
  }

  [[gnu::always_inline]] void store(const Matrix& matrix, int64_t row, int64_t column, Floats value) const {
    const int64_t at = row * matrix.stride + column;
    if (matrix.type == Type::kFloat32) return store(static_cast<float*>(matrix.data) + at, value);
    this->write(static_cast<uint16_t*>(matrix.data) + at,
                matrix.type == Type::kFloat16 ? to_float16(value) : to_bfloat16(value));
  }
};

struct WholeVector {
  template <typename Vector>
  static Vector read(const void* from) {
    Vector value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
  }
  template <typename Vector>
  static void write(void* to, Vector value) {
    __builtin_memcpy(to, &value, sizeof value);
  }
  static Floats or_else(Floats value, float /*filler*/) { return value; }
};

// The other lanes read as zero.
struct VectorStart {
  int64_t count;

  template <typename Vector, typename Element>
  [[gnu::noinline]] Vector read(const Element* from) const {
    Vector value{};
    for (int64_t lane = 0; lane < kLanes; ++lane) value[lane] = lane < count ? from[lane] : 0;
    return value;
  }
  template <typename Vector, typename Element>
  [[gnu::noinline]] void write(Element* to, Vector value) const {
    for (int64_t lane = 0; lane < count; ++lane) to[lane] = value[lane];
  }
  Floats or_else(Floats value, float filler) const {
    return lane_numbers() < static_cast<uint32_t>(count) ? value : splat(filler);
  }
};

using AllLanes = Lanes<WholeVector>;
using FirstLanes = Lanes<VectorStart>;

constexpr AllLanes kAll;

// With `Pairs`, each lane of the factors holds two bfloat16.
template <bool Pairs>
[[gnu::always_inline]] inline Floats multiply_add(Floats left, Floats right, Floats sum) {
#ifdef __AVX512BF16__
  if constexpr (Pairs)
    return _mm512_dpbf16_ps(sum, __builtin_bit_cast(__m512bh, left), __builtin_bit_cast(__m512bh, right));
#endif
  return sum + left * right;
}

// How many of a row's first columns a dot product can take in pairs.
template <Type Stored>
inline int64_t columns_in_pairs(int64_t width) {
  return kMultipliesBfloat16 && Stored == Type::kBfloat16 ? width / (2 * kLanes) * (2 * kLanes) : 0;
}

inline Floats load_pairs(const Matrix& matrix, int64_t row, int64_t column) {
  return WholeVector::read<Floats>(static_cast<const uint16_t*>(matrix.data) + row * matrix.stride + column);
}

// Calls body(index, lanes) for each vector of [0, count).
template <typename Body>
[[gnu::always_inline, gnu::flatten]] inline void for_each_vector(int64_t count, Body body) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) body(index, kAll);
  if (index < count) body(index, FirstLanes{{count - index}});
}

}  // namespace nmt::kernels::NMT_ISA
