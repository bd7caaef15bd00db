#pragma once

#include <cstdint>

// How a tensor's numbers are stored, in memory and in files. The kernels include this, so it has no inline functions.
//
// Encoding what was decoded gives the same numbers again, so a run resumes exactly through float32.
namespace nmt {

enum class NumberFormat : uint8_t {
  kFloat32,
  kBfloat16,
  kInt8,            // A code times the scale of its block, which is part of one row.
  kSignedMoment,    // These two have blocks that run on across rows. See below.
  kUnsignedMoment,  // A positive number never becomes zero, since Adam divides by its root.
};

constexpr int64_t kInt8Block = 64;
constexpr int64_t kMomentBlock = 256;

// A moment is a float32 with three bits of mantissa. A block's scale is such a number too, and the highest code stands
// for it. Each lower code is the next lower such number, and 0 is zero. So a block spans a factor of 2^16 in the first
// moment, and the square of that in the second.
constexpr uint32_t kMomentDroppedBits = 20;
constexpr int32_t kHighestSignedCode = 127;
constexpr int32_t kHighestUnsignedCode = 255;
constexpr float kLowestMomentScale = 0x1p-90F;  // No code is a denormal then.

int64_t bytes_of_number(NumberFormat format);

// For the first `count` numbers of a tensor whose rows have `width`. The scales are float32.
int64_t count_scales(NumberFormat format, int64_t count, int64_t width);
int64_t stored_bytes(NumberFormat format, int64_t count, int64_t width);  // With the scales.

// Part of a tensor. It starts with a block, and has whole rows in kInt8.
struct EncodedNumbers {
  NumberFormat format;
  int64_t count;
  int64_t width;
  void* codes;
  float* scales;
};

// `noise` is optional: uniform bits for each number, which make its rounding stochastic. Its highest bits count most.
void encode_numbers(const float* values, const EncodedNumbers& to, const uint32_t* noise = nullptr);
void decode_numbers(const EncodedNumbers& from, float* values);

// How many numbers of such a tensor to handle at a time: a few million, in whole rows and blocks.
int64_t numbers_in_a_chunk(int64_t width);

}  // namespace nmt
