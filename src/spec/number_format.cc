#include "spec/number_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/units.h"

namespace nmt {
namespace {

uint32_t magnitude_bits(float value) { return std::bit_cast<uint32_t>(value) & 0x7fffffffU; }

float largest_magnitude(const float* values, int64_t count) {
  uint32_t largest = 0;
  for (int64_t i = 0; i < count; ++i) largest = std::max(largest, magnitude_bits(values[i]));
  return std::bit_cast<float>(largest);
}

// Calls body(first, count, scale).
template <typename Body>
void for_each_block(const EncodedNumbers& numbers, const Body& body) {
  const bool is_by_row = numbers.format == NumberFormat::kInt8;
  const int64_t block = is_by_row ? kInt8Block : kMomentBlock;
  const int64_t run = is_by_row ? numbers.width : numbers.count;
  float* scale = numbers.scales;
  for (int64_t start = 0; start < numbers.count; start += run) {
    for (int64_t at = 0; at < run; at += block) body(start + at, std::min(block, run - at), *scale++);
  }
}

void encode_bfloat16(const float* values, int64_t count, const uint32_t* noise, uint16_t* codes) {
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<uint32_t>(values[i]);
    codes[i] = (bits + (noise != nullptr ? noise[i] >> 16U : 0x7fffU + (bits >> 16U & 1U))) >> 16U;
  }
}

// The scale keeps 16 bits of mantissa, so that its product with a code is exact.
void encode_int8(const float* values, int64_t count, int8_t* codes, float& scale) {
  constexpr float kRounder = 0x1.8p23F;
  const float step = largest_magnitude(values, count) / 127;
  scale = std::isnormal(step) ? std::bit_cast<float>(std::bit_cast<uint32_t>(step) & ~0xffU) : 0;
  const float inverse = scale > 0 ? 1 / scale : 0;
  for (int64_t i = 0; i < count; ++i) codes[i] = static_cast<int8_t>(values[i] * inverse + kRounder - kRounder);
}

int32_t highest_code(NumberFormat format) {
  return format == NumberFormat::kSignedMoment ? kHighestSignedCode : kHighestUnsignedCode;
}

void encode_moments(NumberFormat format, const float* values, int64_t count, const uint32_t* noise, uint8_t* codes,
                    float& scale) {
  constexpr uint32_t kDropped = (1U << kMomentDroppedBits) - 1;
  const uint32_t top = (magnitude_bits(std::max(largest_magnitude(values, count), kLowestMomentScale)) + kDropped);
  scale = std::bit_cast<float>(top & ~kDropped);
  const int32_t base = static_cast<int32_t>(top >> kMomentDroppedBits) - highest_code(format);
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t rounding = noise != nullptr ? noise[i] >> (32 - kMomentDroppedBits) : kDropped / 2;
    const int32_t lowest = format == NumberFormat::kUnsignedMoment && values[i] > 0 ? 1 : 0;
    const int32_t code =
        std::max(lowest, static_cast<int32_t>((magnitude_bits(values[i]) + rounding) >> kMomentDroppedBits) - base);
    codes[i] = static_cast<uint8_t>(values[i] < 0 ? -code : code);
  }
}

void decode_moments(NumberFormat format, const uint8_t* codes, int64_t count, float scale, float* values) {
  const uint32_t base = (magnitude_bits(scale) >> kMomentDroppedBits) - highest_code(format);
  for (int64_t i = 0; i < count; ++i) {
    const int32_t code = format == NumberFormat::kSignedMoment && codes[i] > 127 ? codes[i] - 256 : codes[i];
    const float size = code == 0 ? 0 : std::bit_cast<float>((base + std::abs(code)) << kMomentDroppedBits);
    values[i] = code < 0 ? -size : size;
  }
}

}  // namespace

int64_t bytes_of_number(NumberFormat format) {
  return format == NumberFormat::kFloat32 ? 4 : format == NumberFormat::kBfloat16 ? 2 : 1;
}

int64_t count_scales(NumberFormat format, int64_t count, int64_t width) {
  if (bytes_of_number(format) > 1 || count == 0) return 0;
  return format == NumberFormat::kInt8 ? count / width * divide_rounding_up(width, kInt8Block)
                                       : divide_rounding_up(count, kMomentBlock);
}

int64_t stored_bytes(NumberFormat format, int64_t count, int64_t width) {
  return count * bytes_of_number(format) + count_scales(format, count, width) * int64_t{sizeof(float)};
}

void encode_numbers(const float* values, const EncodedNumbers& to, const uint32_t* noise) {
  if (to.format == NumberFormat::kFloat32) {
    std::memcpy(to.codes, values, to.count * sizeof(float));
  } else if (to.format == NumberFormat::kBfloat16) {
    encode_bfloat16(values, to.count, noise, static_cast<uint16_t*>(to.codes));
  } else {
    for_each_block(to, [&](int64_t first, int64_t count, float& scale) {
      if (to.format == NumberFormat::kInt8)
        return encode_int8(values + first, count, static_cast<int8_t*>(to.codes) + first, scale);
      encode_moments(to.format, values + first, count, noise != nullptr ? noise + first : nullptr,
                     static_cast<uint8_t*>(to.codes) + first, scale);
    });
  }
}

void decode_numbers(const EncodedNumbers& from, float* values) {
  if (from.format == NumberFormat::kFloat32) {
    std::memcpy(values, from.codes, from.count * sizeof(float));
  } else if (from.format == NumberFormat::kBfloat16) {
    const auto* codes = static_cast<const uint16_t*>(from.codes);
    std::transform(codes, codes + from.count, values, [](uint32_t code) { return std::bit_cast<float>(code << 16U); });
  } else {
    for_each_block(from, [&](int64_t first, int64_t count, float scale) {
      if (from.format != NumberFormat::kInt8)
        return decode_moments(from.format, static_cast<const uint8_t*>(from.codes) + first, count, scale,
                              values + first);
      const int8_t* codes = static_cast<const int8_t*>(from.codes) + first;
      std::transform(codes, codes + count, values + first,
                     [=](int8_t code) { return static_cast<float>(code) * scale; });
    });
  }
}

int64_t numbers_in_a_chunk(int64_t width) {
  const int64_t unit = std::lcm(std::max<int64_t>(width, 1), kMomentBlock);
  return divide_rounding_up(2 * kMiB, unit) * unit;
}

}  // namespace nmt
