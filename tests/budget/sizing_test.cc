#include <gmock/gmock.h>

#include "base/random.h"
#include "budget/batch_sizer.h"
#include "budget/probe_shapes.h"
#include "budget/split.h"

namespace nmt {
namespace {

using testing::ElementsAre;

TEST(Split, IsEvenAndNeverOvershoots) {
  const std::vector<int64_t> costs(256, 16);  // An update of 4,096 tokens.
  const auto pieces = split_evenly(costs, 1000);
  ASSERT_EQ(pieces.size(), 5);
  for (const IndexRange piece : pieces) EXPECT_NEAR(total_cost(costs, piece), 4096.0 / 5, 60);
}

TEST(Split, CoversEverythingInOrder) {
  RandomStream random(3);
  for (int round = 0; round < 200; ++round) {
    std::vector<int64_t> costs(random.below(40));
    for (int64_t& cost : costs) cost = 1 + static_cast<int64_t>(random.below(50));
    const auto limit = static_cast<int64_t>(1 + random.below(200));
    int64_t next = 0;
    for (const IndexRange piece : split_evenly(costs, limit)) {
      EXPECT_EQ(std::exchange(next, piece.end), piece.begin);
      EXPECT_TRUE(piece.size() == 1 || (piece.size() > 1 && total_cost(costs, piece) <= limit));
    }
    EXPECT_EQ(next, std::ssize(costs));
  }
}

TEST(ProbeShapes, TheWorstBatchFillsBothSides) {
  const Batch batch = worst_batch({100, 30}, {1000});
  EXPECT_EQ(batch.shape(0), (PairShape{100, 30}));
  EXPECT_EQ(batch.source.ids.size(), 1000);
  EXPECT_EQ(batch.target.ids.size(), 930);
  EXPECT_EQ(worst_batch({100, 30}, {7, BatchUnit::kExamples}).source.ids.size(), 700);
  EXPECT_EQ(worst_batch({100, 30}, {1}).size(), 1);
}

TEST(ProbeShapes, HardBatchesAreLongSourcesLongTargetsAndShortPairs) {
  std::vector<int64_t> pairs;
  for (const Batch& batch : hard_batches({100, 50}, {1000})) pairs.push_back(batch.size());
  EXPECT_THAT(pairs, ElementsAre(19, 10, 20, 500));
}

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

TEST(PairCap, VeryShortPairsMakeMorePiecesAndTheProbeCoversThem) {
  const int64_t cap = pair_cap({6000});
  for (const IndexRange piece : split_evenly(std::vector<int64_t>(2900, 2), 6000, cap)) EXPECT_LE(piece.size(), cap);
  EXPECT_EQ(split_evenly(std::vector<int64_t>(400, 15), 6000, cap).size(), 1);
  for (const Batch& batch : hard_batches({100, 100}, {6000}, cap)) EXPECT_LE(batch.size(), cap);
  const Batch worst = worst_batch({100, 100}, {6000}, cap);
  EXPECT_GT(worst.size(), cap * 98 / 100);
  EXPECT_GE(worst.labels.size(), 5999);
}

}  // namespace
}  // namespace nmt
