#include "base/utf8.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

TEST(Utf8, RefusesIllFormedSequences) {
  EXPECT_TRUE(utf8::is_valid("Größe 漢 😀"));
  for (const char* text : {"\xe4", "\xc0\xaf", "\xed\xa0\x80", "\xf0\x9f\x98"}) EXPECT_FALSE(utf8::is_valid(text));
}

}  // namespace
}  // namespace nmt
