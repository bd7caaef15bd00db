#include "autotune/probe.h"

#include <gmock/gmock.h>

#include "data/micro_batches.h"

namespace nmt {
namespace {

using testing::ElementsAre;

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
