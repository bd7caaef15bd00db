#include "data/permutation.h"

#include <gmock/gmock.h>

#include <numeric>

namespace nmt {
namespace {

TEST(Permutation, VisitsEverythingOnce) {
  for (const int64_t size : {1, 2, 3, 16, 17, 1000, 4097}) {
    std::vector<int> visits(size);
    for (int64_t i = 0; i < size; ++i) ++visits.at(Permutation(size, 5)[i]);
    EXPECT_THAT(visits, testing::Each(1)) << size;
  }
}

TEST(Permutation, SpreadsASortedCorpusEvenly) {
  const Permutation order(100'000, 9);
  std::vector<int> tenths(10);
  for (int64_t i = 0; i < 5000; ++i) ++tenths[order[i] / 10'000];
  EXPECT_THAT(tenths, testing::Each(AllOf(testing::Gt(420), testing::Lt(580))));
}

}  // namespace
}  // namespace nmt
