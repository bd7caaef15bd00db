#pragma once

#include <deque>

#include "backend/cpu/packed_weights.h"
#include "model/batch_shortlists.h"
#include "model/ensemble.h"
#include "model/top_tokens.h"
#include "model/transformer.h"

namespace nmt {

// Extends translations of a batch of sentences one token at a time, with a key/value cache.
//
// Waiting for a GPU at every step would leave it idle. So the decoder can run ahead: the device guesses which
// hypotheses a beam will keep, and extends those too. The caller's search alone decides, and a wrong guess only costs
// time.
class IncrementalDecoder {
 public:
  static constexpr int64_t kStepsAtOnce = 4;

  // Starts with one empty hypothesis for each sentence. See BatchShortlists.
  IncrementalDecoder(const Ensemble& models, const PackedSentences& source, PackedSentences shortlists = {});

  // New hypothesis i is old hypothesis parents[i] followed by tokens[i]; the others end. Returns the requested
  // tokens after each. With a beam's width, it runs ahead.
  TopTokens extend(std::span<const int32_t> parents, TokenSpan tokens, TokenRequest request, int64_t beam_width = 0);

  int64_t downloads() const { return downloads_; }

 private:
  // One that the device has computed.
  struct Step {
    int32_t first_cache_row = 0;
    std::vector<int32_t> parents;  // Rows of the step before. These two are empty unless the device guessed them.
    TokenIds tokens;
    TopTokens top;
  };

  class Results;

  struct Member {
    const Transformer* model;
    Tensor encoder_output;  // Until the first step has cached its keys and values.
    DecoderState state;
  };

  void follow(std::span<const int32_t> parents, TokenSpan tokens);
  std::vector<int32_t> rows_in_next_step(std::span<const int32_t> parents, TokenSpan tokens, int64_t count) const;
  std::vector<int32_t> longer_prefixes(std::span<const int32_t> parents, int32_t first_cache_row,
                                       std::span<const int32_t> rows) const;
  void set_rows(std::span<const int32_t> sentences);
  std::vector<int32_t> sentences_ahead(int64_t beam_width, int64_t count) const;
  void compute(TokenSpan tokens, const std::vector<int32_t>& prefix_rows, const TokenRequest& request,
               int64_t beam_width);
  void run_ahead(const std::vector<int32_t>& sentences, int64_t beam_width, Results& results);
  void download_steps(Results& results);
  void run_step(const UploadedSentences& newest, const CacheRows& prefixes, const RankedTokens& top,
                const TokenRequest& request = {});
  void rank_with_penalties(Tensor scores, TokenRequest request, const RankedTokens& top) const;
  void rank_with_wanted(const Tensor& logits, const Tensor& bias, TokenRequest request, const RankedTokens& top) const;
  void rank_tokens(const Tensor& logits, const Tensor& bias, const TokenRequest& request,
                   const RankedTokens& top) const;

  const Transformer& model_;  // The first.
  std::vector<Member> members_;
  std::vector<int32_t> source_offsets_;
  CacheRows sources_;
  BatchShortlists shortlists_;
  std::optional<PackedWeights> packed_weights_;  // From the first step on: the encoder uses its weights only once.
  int32_t cache_rows_ = 0;
  std::deque<Step> steps_;  // Those that the caller has yet to ask for.
  int64_t downloads_ = 0;

  // The caller's hypotheses.
  int64_t length_ = 0;
  std::vector<int32_t> sentences_;
  std::vector<int32_t> prefix_rows_;  // [hypotheses, length]: where its tokens are in the caches.
  std::vector<int32_t> step_rows_;    // Where each is in the last step.
  std::vector<double> scores_;
  TopTokens last_top_;  // Only while running ahead, for the scores.
};

}  // namespace nmt
