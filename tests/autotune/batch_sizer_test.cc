#include "autotune/batch_sizer.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

TEST(BatchSizer, GrowsBackOnceThePressureHasPassed) {
  BatchSizer sizer{1000};
  sizer.shrink(1000, 1);
  EXPECT_EQ(sizer.size, 800);
  sizer.shrink(800, 2);
  EXPECT_EQ(sizer.size, 400);
  for (int update = 0; update < 30; ++update) sizer.finish_update(sizer.size, false);
  EXPECT_EQ(sizer.size, 1000);
}

TEST(BatchSizer, LastingPressureCostsFewReplays) {
  BatchSizer sizer{4000};
  int replays = 0;
  for (int update = 0; update < 2000; ++update) {
    for (int attempt = 1; sizer.size > 1000; ++attempt, ++replays) sizer.shrink(sizer.size, attempt);
    EXPECT_GT(sizer.size, 500);
    sizer.finish_update(sizer.size, false);
  }
  EXPECT_LE(replays, 12);
}

TEST(BatchSizer, TrimsForFrequentRetriesOnly) {
  BatchSizer sizer{1000};
  for (int update = 0; update < 100; ++update) sizer.finish_update(1000, update % 4 == 0);
  EXPECT_EQ(sizer.size, 1000);
  for (int update = 0; update < 5; ++update) sizer.finish_update(1000, true);
  EXPECT_EQ(sizer.size, 900);
}

}  // namespace
}  // namespace nmt
