#include "batch/micro_batches.h"

#include <gmock/gmock.h>

#include "base/random.h"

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

}  // namespace
}  // namespace nmt
