#include "decode/beam_search.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "base/random.h"

namespace nmt {
namespace {

constexpr TokenId kTokens = 6;  // Three words after the three special tokens.

// A made-up model: the distribution is a function of the sentence and the prefix.
std::vector<double> next_log_probabilities(uint64_t sentence, const TokenIds& prefix) {
  for (const TokenId token : prefix) sentence = derive_key(sentence, token);
  RandomStream random(sentence);
  std::vector<double> weights(kTokens);
  for (double& weight : weights) weight = std::exp(2 * random.normal());
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight = std::log(weight / total);
  return weights;
}

std::vector<std::vector<Hypothesis>> search(int64_t first_sentence, int64_t sentences, const TranslateOptions& config,
                                            int64_t n_best) {
  std::vector<std::pair<int64_t, TokenIds>> rows(sentences);
  for (int64_t i = 0; i < sentences; ++i) rows[i].first = first_sentence + i;
  return beam_search(sentences, config, n_best,
                     [&](std::span<const int32_t> parents, TokenSpan tokens, const TokenRequest& request) {
                       TopTokens top{std::min<int64_t>(request.count, kTokens)};
                       const auto before = std::exchange(rows, {});
                       for (size_t i = 0; i < parents.size(); ++i) {
                         auto& [sentence, prefix] = rows.emplace_back(before[parents[i]]);
                         if (tokens[i] != kBosId) prefix.push_back(tokens[i]);
                         const auto scores = next_log_probabilities(sentence, prefix);
                         TokenIds order(kTokens);
                         std::iota(order.begin(), order.end(), 0);
                         std::ranges::sort(order, std::greater<>(), [&](TokenId token) { return scores[token]; });
                         for (int64_t rank = 0; rank < top.per_row; ++rank) {
                           top.ids.push_back(order[rank]);
                           top.log_probabilities.push_back(static_cast<float>(scores[order[rank]]));
                         }
                       }
                       return top;
                     });
}

void enumerate(int64_t sentence, const Hypothesis& prefix, const TranslateOptions& config,
               std::vector<Hypothesis>& all) {
  const auto length = std::ssize(prefix.tokens);
  const auto penalty = [&](int64_t tokens) {
    return std::pow(static_cast<double>(5 + tokens) / 6, config.length_penalty);
  };
  if (length == config.maximum_decoding_length)
    return all.push_back({prefix.tokens, prefix.score / penalty(length), true});
  const auto scores = next_log_probabilities(sentence, prefix.tokens);
  if (length >= config.minimum_decoding_length)
    all.push_back({prefix.tokens, (prefix.score + scores[kEosId]) / penalty(length + 1)});
  for (TokenId word = kEosId + 1; word < kTokens; ++word) {
    Hypothesis longer{prefix.tokens, prefix.score + scores[word]};
    longer.tokens.push_back(word);
    enumerate(sentence, longer, config, all);
  }
}

TEST(BeamSearch, AWideBeamEqualsExhaustiveSearch) {
  for (const TranslateOptions& config :
       {TranslateOptions{200, 0, 0, 4}, TranslateOptions{200, 1.5, 0, 4}, TranslateOptions{200, 0, 2, 4}}) {
    const auto results = search(0, 20, config, 3);
    for (int64_t sentence = 0; sentence < 20; ++sentence) {
      std::vector<Hypothesis> all;
      enumerate(sentence, {}, config, all);
      std::ranges::sort(all, std::greater<>(), &Hypothesis::score);
      for (size_t rank = 0; rank < 3; ++rank) {
        EXPECT_EQ(results[sentence][rank].tokens, all[rank].tokens);
        EXPECT_EQ(results[sentence][rank].cut_short, all[rank].cut_short);
        EXPECT_NEAR(results[sentence][rank].score, all[rank].score, 1e-5);
      }
    }
  }
}

TEST(BeamSearch, ABeamOfOneIsGreedy) {
  const auto results = search(0, 50, {1, 0.6, 0, 8}, 1);
  for (int64_t sentence = 0; sentence < 50; ++sentence) {
    TokenIds greedy;
    while (greedy.size() < 8) {
      const auto scores = next_log_probabilities(sentence, greedy);
      const auto best = static_cast<TokenId>(std::max_element(scores.begin() + kEosId, scores.end()) - scores.begin());
      if (best == kEosId) break;
      greedy.push_back(best);
    }
    EXPECT_EQ(results[sentence].front().tokens, greedy);
  }
}

TEST(BeamSearch, TheBatchDoesNotChangeASentencesResult) {
  const TranslateOptions config{3, 1, 0, 12};
  const auto together = search(0, 30, config, 2);
  for (int64_t sentence = 0; sentence < 30; ++sentence)
    EXPECT_EQ(search(sentence, 1, config, 2)[0][1].tokens, together[sentence][1].tokens);
}

}  // namespace
}  // namespace nmt
