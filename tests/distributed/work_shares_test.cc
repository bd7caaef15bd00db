#include "distributed/work_shares.h"

#include "base/random.h"
#include "batch/micro_batches.h"
#include "support/scratch.h"

namespace nmt {
namespace {

TEST(WorkShares, CoverEveryPairOnceAndEvenly) {
  RandomStream random(1);
  for (int round = 0; round < 300; ++round) {
    const int workers = 1 + round % 7;
    std::vector<int64_t> costs(1 + random.below(40));
    for (int64_t& cost : costs) cost = 1 + static_cast<int64_t>(random.below(100));
    const int64_t total = total_cost(costs, {0, std::ssize(costs)});
    int64_t next = 0;
    for (int rank = 0; rank < workers; ++rank) {
      const IndexRange share = WorkShares(workers).share_of(rank, costs);
      EXPECT_EQ(share.begin, std::exchange(next, share.end));
      EXPECT_LE(std::abs(total_cost(costs, share) - total / workers), std::ranges::max(costs));
    }
    EXPECT_EQ(next, std::ssize(costs));
  }
}

TEST(WorkShares, FollowSpeedOnceAllAreTimedAndStarveNobody) {
  const std::vector<int64_t> costs(400, 10);
  WorkShares shares(2);
  shares.note_speed(0, 3000, 1);
  shares.note_speed(1, 0, 1);
  EXPECT_EQ(shares.share_of(1, costs).size(), 200);
  shares.note_speed(1, 1000, 1);
  EXPECT_EQ(shares.share_of(1, costs).size(), 100);
  for (int update = 0; update < 100; ++update) shares.note_speed(1, 1, 1000);
  EXPECT_GT(shares.share_of(1, costs).size(), 0);
}

}  // namespace
}  // namespace nmt
