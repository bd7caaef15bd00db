#include "data/corpus.h"

namespace nmt {

void Corpus::add(TokenSpan source, TokenSpan target) {
  for (const TokenSpan tokens : {source, target}) {
    tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
    bounds_.push_back(std::ssize(tokens_));
  }
  const PairShape added = shape(size() - 1);
  longest_ = {std::max(longest_.source, added.source), std::max(longest_.target, added.target)};
  total_cost_ += added.cost();
}

}  // namespace nmt
