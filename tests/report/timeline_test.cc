#include "report/timeline.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

TEST(Timeline, TheNearestLimitCounts) {
  const TrainConfig train{.max_step = 1000, .max_epochs = 4, .max_seconds = 100};
  EXPECT_EQ(progress_at({100, 2, 10}, train), 0.5);
  EXPECT_EQ(seconds_left({100, 2, 10}, {}, train), 10);
  EXPECT_FALSE(reached_limit({999, 3.9, 99}, train));
  EXPECT_EQ(reached_limit({5, 1, 100}, train), "max_time");
  EXPECT_FALSE(seconds_left({100, 2, 10}, {}, {}));
}

TEST(Timeline, IntervalsAndStagesCountStepsOrEpochs) {
  EXPECT_TRUE(is_due({100}, {199}, {200}));
  EXPECT_FALSE(is_due({100}, {200}, {201}));
  EXPECT_TRUE(is_due({0.1, true}, {1, 0.29}, {2, 0.3}));
  EXPECT_FALSE(is_due({0.1, true}, {2, 0.3}, {3, 0.31}));
  const BatchingConfig batching{.stages = {{}, {{1.5, true}}}};
  EXPECT_EQ(stage_at({900, 1.4}, batching), 0);
  EXPECT_EQ(stage_at({901, 1.5}, batching), 1);
}

}  // namespace
}  // namespace nmt
