#include "batch/token_sample.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.h"

namespace nmt {
namespace {

constexpr int64_t kMostFrequentTokens = 1024;
constexpr int64_t kTokensForAFrequentOne = 8;
constexpr double kCountOfTheUnseen = 0.1;
constexpr double kShareOfRareLabels = 0.25;

int64_t count_frequent(int64_t vocabulary) {
  return std::min(kMostFrequentTokens, vocabulary / kTokensForAFrequentOne);
}

}  // namespace

int64_t most_sampled_tokens(int64_t vocabulary) { return std::min(vocabulary * 2 / 3, 2 * kMostDrawnTokens); }

int64_t mean_scored_tokens(int64_t vocabulary, int64_t drawn, int64_t labels) {
  const auto others = static_cast<double>(vocabulary - count_frequent(vocabulary));
  const double picks = static_cast<double>(drawn) + kShareOfRareLabels * static_cast<double>(labels);
  const double left_out = others * std::exp(-picks / others);
  if (drawn == 0 || vocabulary - std::llround(left_out) > most_sampled_tokens(vocabulary)) return vocabulary;
  return vocabulary - std::llround(kSampledShareOfRun * left_out);
}

TokenSample sample_of_first(int64_t tokens) {
  TokenIds ids(tokens);
  std::iota(ids.begin(), ids.end(), 0);
  return {ids, std::vector<float>(tokens), ids};
}

TokenSampler::TokenSampler(std::span<const int64_t> counts, int64_t drawn) : others_(counts.size()), chances_{0} {
  std::iota(others_.begin(), others_.end(), 0);
  std::ranges::stable_sort(others_, std::greater(), [&](TokenId id) { return counts[id]; });
  const auto end_of_frequent = others_.begin() + count_frequent(std::ssize(counts));
  frequent_.assign(others_.begin(), end_of_frequent);
  others_.erase(others_.begin(), end_of_frequent);
  // A commoner token takes more of a row's probability, so it is drawn more often.
  const auto weight_of = [&](TokenId id) { return std::sqrt(static_cast<double>(counts[id]) + kCountOfTheUnseen); };
  double total = 0;
  for (const TokenId id : others_) total += weight_of(id);
  for (const TokenId id : others_)
    chances_.push_back(chances_.back() + std::min(1.0, static_cast<double>(drawn) * weight_of(id) / total));
}

bool TokenSampler::can_sample() const {
  return static_cast<double>(frequent_.size()) + chances_.back() <
         static_cast<double>(most_sampled_tokens(std::ssize(frequent_) + std::ssize(others_)));
}

std::optional<TokenSample> TokenSampler::sample(TokenSpan labels, uint64_t key) const {
  TokenSample sample{.columns = std::vector<int32_t>(frequent_.size() + others_.size(), -1)};
  const auto add = [&](TokenId id, double log_weight) {
    if (sample.columns[id] >= 0) return;
    sample.columns[id] = static_cast<int32_t>(sample.ids.size());
    sample.ids.push_back(id);
    sample.log_weights.push_back(static_cast<float>(log_weight));
  };
  for (const TokenId id : frequent_) add(id, 0);
  for (const TokenId id : labels) add(id, 0);
  // One draw from each unit of the summed chances, all at the same place in it, so no token is drawn twice.
  const double place = RandomStream(key).uniform();
  for (int64_t unit = 0; static_cast<double>(unit) + place < chances_.back(); ++unit) {
    const auto end = std::ranges::upper_bound(chances_, static_cast<double>(unit) + place);
    add(others_[end - chances_.begin() - 1], -std::log(end[0] - end[-1]));
  }
  if (std::ssize(sample.ids) > most_sampled_tokens(std::ssize(sample.columns))) return std::nullopt;
  return sample;
}

}  // namespace nmt
