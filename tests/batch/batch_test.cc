#include "batch/batch.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

using testing::ElementsAre;

TEST(Batch, ASliceKnowsItsPlaceInTheUpdate) {
  Batch batch;
  batch.add(0, TokenIds{3, 4}, TokenIds{5, 6});
  batch.add(1, TokenIds{7}, TokenIds{8});
  const Batch second = batch.slice({1, 2});
  EXPECT_THAT(second.target.ids, ElementsAre(kBosId, 8));
  EXPECT_THAT(second.labels, ElementsAre(8, kEosId));
  EXPECT_THAT(second.target.offsets, ElementsAre(0, 2));
  EXPECT_EQ(second.source.token_offset, 2);
  EXPECT_EQ(second.target.token_offset, 3);
  EXPECT_THAT(batch.costs(BatchUnit::kTokens), ElementsAre(3, 2));
}

}  // namespace
}  // namespace nmt
