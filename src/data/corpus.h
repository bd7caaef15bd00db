#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "text/vocabulary.h"

namespace nmt {

using TokenSpan = std::span<const TokenId>;

// A pair's lengths as the model sees them: the target's includes its end token.
struct PairShape {
  int64_t source = 0;
  int64_t target = 0;

  int64_t cost() const { return std::max(source, target); }
  bool operator==(const PairShape&) const = default;
};

// Tokenized pairs, stored end to end.
class Corpus {
 public:
  void add(TokenSpan source, TokenSpan target);

  int64_t size() const { return std::ssize(bounds_) / 2; }
  TokenSpan source(int64_t pair) const { return side(2 * pair); }
  TokenSpan target(int64_t pair) const { return side(2 * pair + 1); }
  PairShape shape(int64_t pair) const { return {std::ssize(source(pair)), std::ssize(target(pair)) + 1}; }

  PairShape longest() const { return longest_; }  // Each side's maximum.
  int64_t total_cost() const { return total_cost_; }

 private:
  TokenSpan side(int64_t index) const { return {tokens_.data() + bounds_[index], tokens_.data() + bounds_[index + 1]}; }

  TokenIds tokens_;
  std::vector<int64_t> bounds_{0};
  PairShape longest_;
  int64_t total_cost_ = 0;
};

}  // namespace nmt
