#include "data/pair_order.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

TEST(PairOrder, WeightsSetTheSharesAndEveryPairGetsItsTurn) {
  const PairOrder order({900, 50, 50}, {1, 3, 0});
  ASSERT_EQ(order.epoch_size(), 1000);
  std::vector<int> visits(1000);
  for (int64_t epoch = 0; epoch < 18; ++epoch) {
    for (int64_t position = 0; position < 1000; ++position) ++visits.at(order.pair_at(1, epoch, position));
  }
  EXPECT_THAT(std::vector(visits.begin(), visits.begin() + 900), testing::Each(18 * 250 / 900));
  EXPECT_THAT(std::vector(visits.begin() + 900, visits.begin() + 950), testing::Each(18 * 750 / 50));
  EXPECT_THAT(std::vector(visits.begin() + 950, visits.end()), testing::Each(0));
  int early = 0;
  for (int64_t position = 0; position < 200; ++position) early += order.pair_at(1, 0, position) < 900 ? 1 : 0;
  EXPECT_NEAR(early, 50, 20) << "the parts should be mixed within an epoch";
}

}  // namespace
}  // namespace nmt
