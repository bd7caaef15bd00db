#include "base/units.h"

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

}  // namespace
}  // namespace nmt
