#pragma once

#include <optional>
#include <vector>

#include "spec/special_tokens.h"

// A sampled softmax (Jean and others, 2015): an update scores only its own labels, the frequent tokens and some that
// are drawn. The sample depends on the whole update, and not on how that is cut.
namespace nmt {

constexpr int64_t kMostDrawnTokens = 8192;
constexpr double kSampledShareOfRun = 0.9;  // The rest scores all tokens, as translating does.

struct TokenSample {
  TokenIds ids;
  std::vector<float> log_weights;  // Of how many tokens each stands for. Added to its logit, it makes the sum unbiased.
  std::vector<int32_t> columns;    // For each token of the vocabulary: its place in `ids`, or -1.
};

// A larger sample saves too little, so its update scores all tokens. This also bounds a sample's memory.
int64_t most_sampled_tokens(int64_t vocabulary);

// A guess at how many tokens an update with so many labels scores, as the mean over a run.
int64_t mean_scored_tokens(int64_t vocabulary, int64_t drawn, int64_t labels);

// So many of the first tokens, for measuring time and memory.
TokenSample sample_of_first(int64_t tokens);

class TokenSampler {
 public:
  // `counts` are those of the labels in the corpus.
  TokenSampler(std::span<const int64_t> counts, int64_t drawn);

  // Nothing if the sample would be too large.
  std::optional<TokenSample> sample(TokenSpan labels, uint64_t key) const;

  // Whether any sample can be small enough.
  bool can_sample() const;

 private:
  TokenIds frequent_;
  TokenIds others_;
  std::vector<double> chances_;  // The others' chances to be drawn, summed up. The first is 0.
};

}  // namespace nmt
