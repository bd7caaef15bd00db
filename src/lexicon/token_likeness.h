#pragma once

#include "lexicon/lexicon.h"
#include "lexicon/sparse_matrix.h"

namespace nmt {

// How alike the tokens of a corpus are. Each is described by itself and by its left and right neighbours, and takes on
// the descriptions of its translations. Two tokens' likeness is the dot product of their descriptions.
class TokenLikeness {
 public:
  // The words of the pairs are numbers below `tokens`. A number that stands on both sides is one token.
  TokenLikeness(std::span<const WordPair> pairs, size_t tokens, int threads);

  // The matrix of all likenesses, which is too large to exist, times `dense`. See SparseMatrix::add_product().
  std::vector<float> times(std::span<const float> dense) const;

 private:
  struct BothWays {
    SparseMatrix matrix;
    SparseMatrix transpose = matrix.transposed();
  };

  int threads_;
  BothWays translations_;
  std::vector<BothWays> neighbours_;
};

}  // namespace nmt
