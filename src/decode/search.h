#pragma once

#include "batch/batch.h"
#include "decode/beam_search.h"
#include "model/ensemble.h"

// From source ids to target ids, with all the options of the search.
namespace nmt {

// What a caller that knows the tokens' meaning may ask of the search.
struct SearchRules {
  TokenIds prefix;  // Every translation goes on from it, and leaves it out.
  bool bans_unknown = false;
  std::function<ExtendFunction(ExtendFunction)> constrain;  // Optional.
  PackedSentences shortlists;                               // Optional: the tokens that each sentence may use.
  bool wants_tokens = false;                                // Whether `constrain` sets TokenRequest::wanted.
  PackedSentences plain_source;  // Optional: without hints and matches. Alignments are with this.
};

// The wanted number of hypotheses for each sentence, best first. `sampling_keys` has one for each sentence.
std::vector<std::vector<Hypothesis>> decode_batch(const Ensemble& models, const PackedSentences& source,
                                                  const TranslateOptions& options, std::vector<uint64_t> sampling_keys,
                                                  const SearchRules& rules = {});

// The source tokens that a GPU should translate at once, by an estimate that leaves half of its memory spare.
int64_t decoding_batch_tokens(const Transformer& model, const TranslateOptions& options, int64_t free_bytes);

}  // namespace nmt
