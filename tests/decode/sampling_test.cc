#include "decode/sampling.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

namespace nmt {
namespace {

// The share of first tokens that are 3, 4 and 5, under a model that gives <s> 0.4 and those 0.3, 0.2 and 0.1.
std::vector<double> sampled_shares(int64_t topk, double temperature) {
  constexpr int64_t kDraws = 20'000;
  const TranslateOptions config{
      .maximum_decoding_length = 1, .sampling_topk = topk, .sampling_temperature = temperature};
  const ExtendFunction model = [](std::span<const int32_t> parents, TokenSpan, const TokenRequest&) {
    TopTokens top{.per_row = 4};
    for (size_t row = 0; row < parents.size(); ++row) {
      top.ids.insert(top.ids.end(), {kBosId, 3, 4, 5});
      for (const float probability : {0.4F, 0.3F, 0.2F, 0.1F}) top.log_probabilities.push_back(std::log(probability));
    }
    return top;
  };
  std::vector<uint64_t> keys(kDraws);
  std::iota(keys.begin(), keys.end(), 0);
  std::vector<double> shares(3);
  for (const auto& best : beam_search(kDraws, config, 1, sampling_from(model, config, keys)))
    shares.at(best.front().tokens.at(0) - 3) += 1.0 / kDraws;
  return shares;
}

TEST(Sampling, DrawsFromTheTemperedDistributionOfTheLikeliest) {
  const auto near = [](const std::vector<double>& shares) {
    return testing::Pointwise(testing::DoubleNear(0.01), shares);
  };
  EXPECT_THAT(sampled_shares(0, 1), near({3 / 6.0, 2 / 6.0, 1 / 6.0}));
  EXPECT_THAT(sampled_shares(2, 1), near({0.6, 0.4, 0}));
  EXPECT_THAT(sampled_shares(0, 0.5), near({9 / 14.0, 4 / 14.0, 1 / 14.0}));
}

}  // namespace
}  // namespace nmt
