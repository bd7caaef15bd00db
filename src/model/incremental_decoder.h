#pragma once

#include "model/transformer.h"

namespace nmt {

// Extends translations of a batch of sentences one token at a time, with a key/value cache.
class IncrementalDecoder {
 public:
  // Starts with one empty hypothesis for each sentence.
  IncrementalDecoder(const Transformer& model, const PackedSentences& source);

  // New hypothesis i is old hypothesis parents[i] followed by tokens[i]; the others end.
  // Returns the `count` likeliest tokens after each.
  TopTokens extend(std::span<const int32_t> parents, TokenSpan tokens, int64_t count);

 private:
  CacheRows source_rows() const;

  const Transformer& model_;
  std::vector<int32_t> source_offsets_;
  Tensor encoder_output_;  // Until the first step has cached its keys and values.
  DecoderState state_;
  int32_t cache_rows_ = 0;
  std::vector<int32_t> sentences_;    // Of each hypothesis.
  std::vector<int32_t> prefix_rows_;  // [hypotheses, position]: where its tokens are in the caches.
};

}  // namespace nmt
