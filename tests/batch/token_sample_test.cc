#include "batch/token_sample.h"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

namespace nmt {
namespace {

// By Zipf's law, with the commonest last. The first fifth never occurs.
std::vector<int64_t> zipf_counts(int64_t vocabulary) {
  std::vector<int64_t> counts(vocabulary);
  for (int64_t id = vocabulary / 5; id < vocabulary; ++id) counts[id] = 100'000 / (vocabulary - id);
  return counts;
}

TEST(TokenSample, HasTheLabelsAndTheFrequentTokensOnceAndUnweighted) {
  const TokenIds labels = {7, 1999, 7, 900};
  const TokenSample sample = TokenSampler(zipf_counts(2000), 100).sample(labels, 1).value_or(TokenSample());
  EXPECT_NEAR(static_cast<double>(sample.ids.size()), 250 + 2 + 100, 2);
  EXPECT_EQ(std::set(sample.ids.begin(), sample.ids.end()).size(), sample.ids.size());
  for (const TokenId id : {7, 900, 1750, 1999}) {
    EXPECT_EQ(sample.ids.at(sample.columns.at(id)), id);
    EXPECT_EQ(sample.log_weights.at(sample.columns.at(id)), 0);
  }
}

TEST(TokenSample, EveryTokenCountsOnceOnAverage) {
  constexpr int kUpdates = 20'000;
  const TokenSampler sampler(zipf_counts(200), 40);
  std::vector<double> means(200);
  for (int key = 0; key < kUpdates; ++key) {
    const TokenSample sample = sampler.sample(TokenIds{3, 100}, key).value_or(TokenSample());
    for (size_t i = 0; i < sample.ids.size(); ++i) means[sample.ids[i]] += std::exp(sample.log_weights[i]) / kUpdates;
  }
  EXPECT_THAT(std::vector(means.begin() + 40, means.end()), testing::Each(testing::DoubleNear(1, 0.07)));
  EXPECT_THAT(std::vector(means.begin(), means.begin() + 40), testing::Each(testing::DoubleNear(1, 0.5)))
      << "those that never occur are drawn seldom";
}

TEST(TokenSample, ThereIsNoneThatWouldSaveLittle) {
  EXPECT_FALSE(TokenSampler(zipf_counts(200), 150).can_sample());
  const TokenSampler sampler(zipf_counts(200), 20);
  EXPECT_TRUE(sampler.can_sample());
  EXPECT_TRUE(sampler.sample(sample_of_first(50).ids, 1));
  EXPECT_FALSE(sampler.sample(sample_of_first(140).ids, 1));
}

}  // namespace
}  // namespace nmt
