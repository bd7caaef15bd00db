#pragma once

#include <algorithm>
#include <cstdint>

#include "spec/special_tokens.h"

namespace nmt {

// A pair's lengths as the model sees them: the target's includes its end token.
struct PairShape {
  int64_t source = 0;
  int64_t target = 0;

  int64_t cost() const { return std::max(source, target); }
  PairShape covering(PairShape other) const { return {std::max(source, other.source), std::max(target, other.target)}; }
  bool operator==(const PairShape&) const = default;
};

// All that planning the memory needs to know of a corpus.
struct CorpusSize {
  int64_t pairs = 0;
  int64_t total_cost = 0;
  PairShape longest;
};

struct TokenPair {
  TokenIds source;  // With its BOS and EOS.
  TokenIds target;  // Without.

  PairShape shape() const { return {std::ssize(source), std::ssize(target) + 1}; }
  bool operator==(const TokenPair&) const = default;
};

}  // namespace nmt
