#include "backend/precision.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace nmt {
namespace {

using testing::HasSubstr;

TEST(Precision, AutoFollowsTheDevice) {
  const auto automatic = [](std::optional<int> gpu, bool native) {
    return choose_precision({.precision = Precision::kAuto}, gpu, native).type;
  };
  for (const int gpu : {80, 86, 89, 120}) EXPECT_EQ(automatic(gpu, false), c10::kBFloat16);
  for (const int gpu : {70, 75}) EXPECT_EQ(automatic(gpu, true), c10::kHalf);
  EXPECT_EQ(automatic(61, true), c10::kFloat);
  EXPECT_EQ(automatic({}, true), c10::kBFloat16);
  EXPECT_THAT(choose_precision({.precision = Precision::kAuto}, {}, false).description, HasSubstr("float32, since"));
  EXPECT_THAT(choose_precision({.precision = Precision::kBfloat16}, {}, false).description,
              HasSubstr("multiplied in float32"));
  const DeviceConfig t5{.precision = Precision::kAuto, .model_overflows_float16 = true};
  EXPECT_EQ(choose_precision(t5, 75, false).type, at::kFloat);
  EXPECT_EQ(choose_precision(t5, 86, false).type, at::kBFloat16);
  EXPECT_THROW(choose_precision({.precision = Precision::kBfloat16}, 75, true), UserError);
}

}  // namespace
}  // namespace nmt
