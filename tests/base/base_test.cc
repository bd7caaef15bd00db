#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "support/scratch.h"

namespace nmt {
namespace {

TEST(Units, ReadsSizes) {
  EXPECT_EQ(parse_bytes("2GiB"), 2 * kGiB);
  EXPECT_EQ(parse_bytes("1.5 gb"), 1'500'000'000);
  EXPECT_EQ(parse_bytes("600M"), 600 * kMiB);
  for (const char* text : {"", "GiB", "-1GiB", "2 parsecs", "1e30", "nan", "1 000"})
    EXPECT_FALSE(parse_bytes(text)) << text;
}

TEST(Units, ReadsDurations) {
  EXPECT_EQ(parse_seconds("15m"), 900);
  EXPECT_EQ(parse_seconds("1h30m"), 5400);
  EXPECT_EQ(parse_seconds("2 days"), 172800);
  EXPECT_FALSE(parse_seconds("1h30"));
}

TEST(Units, FormatsForPeople) {
  EXPECT_EQ(format_count(-123456), "-123,456");
  EXPECT_EQ(format_count(1234567), "1,234,567");
  EXPECT_EQ(format_bytes(625 * kMiB), "625.0 MiB");
  EXPECT_EQ(format_seconds(3725), "1h02m");
}

TEST(Log, TextCannotSteerTheTerminalOrForgeALine) {
  EXPECT_EQ(log::escape_controls("a\033[2Jb\r\xc2\x9b\xff é"), "a\\x1b[2Jb\\x0d\\x9b\\xff é");
  EXPECT_EQ(log::escape_controls("a\nerror: b"), "a\n    error: b");
}

TEST(Utf8, RefusesIllFormedSequences) {
  EXPECT_TRUE(utf8::is_valid("Größe 漢 😀"));
  for (const char* text : {"\xe4", "\xc0\xaf", "\xed\xa0\x80", "\xf0\x9f\x98"}) EXPECT_FALSE(utf8::is_valid(text));
}

TEST(Files, ErrorsGiveThePathAndTheReason) {
  const Scratch scratch;
  const Path file = scratch.write("file", "");
  EXPECT_THAT(refusal([&] { read_file(scratch.path() / "absent"); }),
              AllOf(HasSubstr("absent"), HasSubstr("No such file")));
  EXPECT_THAT(refusal([&] { make_directories(file / "run"); }),
              AllOf(HasSubstr("file/run"), HasSubstr("Not a directory")));
  EXPECT_THAT(refusal([&] { read_file(scratch.path()); }), HasSubstr("is a folder"));
}

}  // namespace
}  // namespace nmt
