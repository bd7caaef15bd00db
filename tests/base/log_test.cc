#include "base/log.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

TEST(Log, TextCannotSteerTheTerminalOrForgeALine) {
  EXPECT_EQ(log::escape_controls("a\033[2Jb\r\xc2\x9b\xff é"), "a\\x1b[2Jb\\x0d\\x9b\\xff é");
  EXPECT_EQ(log::escape_controls("a\nerror: b"), "a\n    error: b");
}

}  // namespace
}  // namespace nmt
