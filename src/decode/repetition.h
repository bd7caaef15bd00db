#pragma once

#include "decode/beam_search.h"

namespace nmt {

inline bool avoids_repetition(const TranslateOptions& options) {
  return options.no_repeat_ngram_size > 0 || options.repetition_penalty != 1;
}

// Wraps `extend` so that it asks for the penalties that transformers would apply. As there, a hypothesis counts from
// `start`, which is the decoder's start token and the prefix.
ExtendFunction avoiding_repetition(ExtendFunction extend, const TranslateOptions& options, const TokenIds& start);

}  // namespace nmt
