#include "spec/number_format.h"

#include <gmock/gmock.h>

#include "base/random.h"

namespace nmt {
namespace {

using enum NumberFormat;

constexpr int64_t kWidth = 100;
constexpr int64_t kCount = 30 * kWidth;

std::vector<float> round_trip(NumberFormat format, const std::vector<float>& values, const uint32_t* noise = nullptr) {
  std::vector<char> codes(values.size() * bytes_of_number(format));
  std::vector<float> scales(count_scales(format, std::ssize(values), kWidth));
  const EncodedNumbers numbers{format, std::ssize(values), kWidth, codes.data(), scales.data()};
  encode_numbers(values.data(), numbers, noise);
  std::vector<float> decoded(values.size());
  decode_numbers(numbers, decoded.data());
  return decoded;
}

std::vector<float> random_values(NumberFormat format, double size, double spread, RandomStream& random) {
  std::vector<float> values(kCount);
  for (float& value : values) {
    const double sign = format == kUnsignedMoment || random.below(2) == 0 ? 1 : -1;
    value = random.below(20) == 0 ? 0 : static_cast<float>(sign * size * std::exp(spread * random.uniform()));
  }
  return values;
}

std::vector<uint32_t> random_noise(RandomStream& random) {
  std::vector<uint32_t> noise(kCount);
  for (uint32_t& bits : noise) bits = static_cast<uint32_t>(random.bits());
  return noise;
}

TEST(NumberFormat, WhatWasDecodedIsEncodedExactly) {
  RandomStream random(1);
  for (const NumberFormat format : {kBfloat16, kInt8, kSignedMoment, kUnsignedMoment}) {
    for (const double size : {0.0, 1e-42, 1e-30, 1e-6, 1.0, 1e20}) {
      for (const double spread : {0.01, 3.0, 30.0}) {
        const auto once = round_trip(format, random_values(format, size, spread, random), random_noise(random).data());
        EXPECT_EQ(round_trip(format, once), once) << static_cast<int>(format) << " " << size << " " << spread;
      }
    }
  }
}

TEST(NumberFormat, EachHasItsPrecision) {
  RandomStream random(2);
  for (const auto& [format, spread, error] : {std::tuple{kBfloat16, 30.0, 0x1p-8},
                                              {kInt8, 1.0, 0.011},
                                              {kSignedMoment, 10.5, 0x1p-4},
                                              {kUnsignedMoment, 21.5, 0x1p-4}}) {
    const auto values = random_values(format, 1e-3, spread, random);
    const auto rounded = round_trip(format, values);
    for (size_t i = 0; i < values.size(); ++i) ASSERT_NEAR(rounded[i], values[i], error * std::abs(values[i]));
  }
}

TEST(NumberFormat, StochasticRoundingHasNoBias) {
  RandomStream random(3);
  const std::vector<float> values(kCount, 1.001F);  // All three would round this to 1.
  for (const NumberFormat format : {kBfloat16, kSignedMoment, kUnsignedMoment}) {
    double sum = 0;
    for (int round = 0; round < 30; ++round) {
      for (const float value : round_trip(format, values, random_noise(random).data())) sum += value;
    }
    EXPECT_NEAR(sum / (30 * kCount), 1.001, 1.5e-4);
  }
}

TEST(NumberFormat, ASecondMomentNeverFallsToZero) {
  EXPECT_THAT(round_trip(kUnsignedMoment, {1e6, 1e-20F, 0}),
              testing::ElementsAre(testing::Gt(9e5), testing::Gt(1e-4), 0));
}

}  // namespace
}  // namespace nmt
