#pragma once

#include "model/transformer.h"

namespace nmt {

// The tokens that each sentence of a batch may use. Probabilities are normalized over those alone.
class BatchShortlists {
 public:
  // Without lists, all tokens are allowed.
  explicit BatchShortlists(PackedSentences lists) : lists_(std::move(lists)) {}

  // The sentence of each hypothesis, from the next step on.
  void set_rows(std::span<const int32_t> sentences);

  // Ranks the next tokens with no work on those that are blocked. False, with nothing done, where that can't be had.
  bool try_top_tokens(const Transformer& model, const Tensor& states, const RankedTokens& top) const;

  // Otherwise this puts the blocked tokens far behind, in place.
  void block_others(const Tensor& logits);

 private:
  PackedSentences lists_;
  std::vector<int32_t> sentences_;
  Tensor device_sentences_;  // These two are made when they are first needed.
  Tensor handicaps_;         // [sentences, the logits' columns]
};

}  // namespace nmt
