#pragma once

#include <functional>
#include <span>
#include <vector>

#include "batch/pair.h"
#include "model/top_tokens.h"
#include "spec/translate_options.h"

namespace nmt {

struct Hypothesis {
  TokenIds tokens;   // Without the start and end tokens.
  double score = 0;  // The log probability, over the length penalty.
  bool cut_short = false;
  double log_probability = 0;    // Once it is finished.
  double probability_sum = 0;    // Of its tokens, with the end token.
  std::vector<TokenIds> rivals;  // The beam's other best ones, if assessments are wanted.
  Alignment alignment;           // Only if something needs it. Its rows include the prefix and the end token.
};

constexpr int64_t kSpareCandidates = 3;  // <blank>, <s> and </s> may take places without giving a live hypothesis.

// `length` counts the token.
inline bool may_follow(TokenId token, int64_t length, const TranslateOptions& config) {
  return token != kPadId && token != kBosId && (token != kEosId || length > config.minimum_decoding_length);
}

// [rows, the longest row], filled up with padding, which no search takes.
TokenIds as_token_matrix(const std::vector<TokenIds>& rows);

// See IncrementalDecoder::extend().
using ExtendFunction =
    std::function<TopTokens(std::span<const int32_t> parents, TokenSpan tokens, const TokenRequest& request)>;

// The `n_best` best translations of each sentence, best first. A beam of 1 is greedy search.
// A sentence leaves the batch as soon as it is settled. The first doesn't depend on `n_best`. Throws Diverged at a
// probability that is not a number.
//
// Where `extend` tells each candidate's progress, the beam also keeps the best at every degree of it (after Post and
// Vilar, 2018), so that an unlikely term can be written wherever it costs least.
std::vector<std::vector<Hypothesis>> beam_search(int64_t sentences, const TranslateOptions& config, int64_t n_best,
                                                 const ExtendFunction& extend);

}  // namespace nmt
