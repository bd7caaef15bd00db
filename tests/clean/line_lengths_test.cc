#include "clean/line_lengths.h"

#include <gmock/gmock.h>

#include <functional>

#include "base/random.h"

namespace nmt {
namespace {

// From row 1,000 to `end`, each has the target of the row that `partner_of` gives.
std::vector<Stretch> stretches_with(int64_t end, const std::function<int64_t(int64_t)>& partner_of,
                                    bool is_sorted = false) {
  RandomStream random(3);
  std::vector<size_t> sizes(3000);
  for (size_t& size : sizes) size = 20 + random.below(100);
  if (is_sorted) std::ranges::sort(sizes);
  LineLengths lengths;
  for (int64_t row = 0; row < std::ssize(sizes); ++row) {
    const size_t target = sizes[row >= 1000 && row < end ? partner_of(row) : row] + random.below(20);
    lengths.add({std::string(sizes[row], 's'), std::string(target, 't')});
  }
  return lengths.settled(lengths.likeliest_stretches());
}

TEST(LineLengths, FindNothingInTextThatIsInStep) {
  for (const bool is_sorted : {false, true}) {
    const std::vector<Stretch> stretches = stretches_with(0, {}, is_sorted);
    ASSERT_EQ(stretches.size(), 1);
    EXPECT_TRUE(stretches[0].is_in_step());
    EXPECT_EQ(stretches[0].rows(), 3000);
  }
}

TEST(LineLengths, FindWhereAndHowFarTheSidesSlip) {
  for (const int64_t shift : {-7, -1, 1, 2}) {
    const std::vector<Stretch> stretches = stretches_with(1200, [&](int64_t row) { return row - shift; });
    ASSERT_EQ(stretches.size(), 3);
    EXPECT_EQ(stretches[1].shift, shift);
    EXPECT_NEAR(stretches[1].begin, 1000, 20);
    EXPECT_NEAR(stretches[1].end, 1200, 20);
    EXPECT_LE(stretches[0].end, stretches[1].begin + shift);
    EXPECT_LE(stretches[1].end + shift, stretches[2].begin);
  }
}

TEST(LineLengths, NameAStretchThatNoShiftMends) {
  const std::vector<Stretch> stretches = stretches_with(2000, [](int64_t row) { return 3000 - row; });
  EXPECT_NEAR(stretches.front().end, 1000, 30);
  EXPECT_NEAR(stretches.back().begin, 2000, 30);
  int64_t unrelated = 0;  // Chance may propose a shift for a few rows. The words decide on that.
  for (const Stretch& stretch : stretches) unrelated += stretch.is_unrelated ? stretch.rows() : 0;
  EXPECT_GT(unrelated, 850);
}

}  // namespace
}  // namespace nmt
