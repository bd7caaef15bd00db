#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "text/vocabulary.h"

namespace nmt {

using TokenSpan = std::span<const TokenId>;

// A pair's lengths as the model sees them: the target's includes its end token.
struct PairShape {
  int64_t source = 0;
  int64_t target = 0;

  int64_t cost() const { return std::max(source, target); }
  PairShape covering(PairShape other) const { return {std::max(source, other.source), std::max(target, other.target)}; }
  bool operator==(const PairShape&) const = default;
};

struct TokenPair {
  TokenIds source;  // With its BOS and EOS.
  TokenIds target;  // Without.

  PairShape shape() const { return {std::ssize(source), std::ssize(target) + 1}; }
  bool operator==(const TokenPair&) const = default;
};

}  // namespace nmt
