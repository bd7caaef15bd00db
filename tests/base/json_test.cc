#include "base/json.h"

#include <gtest/gtest.h>

namespace nmt {
namespace {

TEST(Json, DeepNestingIsRefusedButNotBracketsInsideStrings) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + "1" + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(16)).is_array());
  EXPECT_TRUE(parse_json(nested(17)).is_discarded());
  EXPECT_TRUE(parse_json(R"(["\\", )" + nested(16) + "]").is_discarded());
  EXPECT_EQ(parse_json(R"(["\")" + nested(40) + R"("])").at(0), "\"" + nested(40));
}

// With the parser's callback, this took minutes.
TEST(Json, ALongListOfObjectsIsRead) {
  std::string text = "[{}";
  for (int i = 1; i < 500'000; ++i) text += ",{}";
  EXPECT_EQ(parse_json(text + "]").size(), 500'000);
}

}  // namespace
}  // namespace nmt
