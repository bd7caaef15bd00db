#include "data/misalignment.h"

#include <gmock/gmock.h>

#include "base/random.h"

namespace nmt {
namespace {

TEST(MisalignmentDetector, FindsWhereLengthsStopAgreeing) {
  const auto detect = [](int64_t slip_from, int64_t slip_to, bool sorted) {
    RandomStream random(3);
    std::vector<size_t> lengths(5001);
    for (size_t& length : lengths) length = 20 + random.below(100);
    if (sorted) std::ranges::sort(lengths);
    MisalignmentDetector detector(0);
    for (int64_t line = 1; line < 5000; ++line)
      detector.add(line, lengths[line],
                   lengths[line + (line >= slip_from && line < slip_to ? 1 : 0)] + random.below(30));
    return detector.finish().value_or(Misalignment{});
  };
  EXPECT_EQ(detect(0, 0, false).last_line, 0);
  EXPECT_EQ(detect(0, 0, true).last_line, 0);
  EXPECT_EQ(detect(1000, 1200, false).last_line, 0);
  EXPECT_NEAR(detect(3000, 5000, false).first_line, 3000, 200);
  EXPECT_NEAR(detect(1000, 2000, false).last_line, 2000, 200);
}

}  // namespace
}  // namespace nmt
