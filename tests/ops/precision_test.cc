#include "ops/precision.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace nmt {
namespace {

using testing::HasSubstr;

TEST(Precision, AutoFollowsTheDevice) {
  const auto automatic = [](std::optional<int> card, bool native) {
    return choose_precision(Precision::kAuto, card, native).type;
  };
  for (const int card : {80, 86, 89, 120}) EXPECT_EQ(automatic(card, false), c10::kBFloat16);
  for (const int card : {70, 75}) EXPECT_EQ(automatic(card, true), c10::kHalf);
  EXPECT_EQ(automatic(61, true), c10::kFloat);
  EXPECT_EQ(automatic({}, true), c10::kBFloat16);
  EXPECT_THAT(choose_precision(Precision::kAuto, {}, false).description, HasSubstr("float32, since"));
  EXPECT_THAT(choose_precision(Precision::kBfloat16, {}, false).description, HasSubstr("multiplied in float32"));
  EXPECT_THROW(choose_precision(Precision::kBfloat16, 75, true), UserError);
}

}  // namespace
}  // namespace nmt
