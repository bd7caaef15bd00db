#include "autotune/probe.h"

#include <gmock/gmock.h>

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

}  // namespace
}  // namespace nmt
