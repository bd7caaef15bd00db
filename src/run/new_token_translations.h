#pragma once

#include "text/vocabulary_edits.h"

namespace nmt {

struct KnownTranslation {
  std::string token;
  float probability = 0;
};

using TranslationsByToken = std::map<std::string, std::vector<KnownTranslation>>;

// For each token that one side has gained, the tokens of that side's old vocabulary that translate it in the corpus.
// There are such where the two languages share their tokens.
TranslationsByToken translations_of_new_tokens(const TextPipeline& before, const TextPipeline& after,
                                               const PairSource& corpus);

}  // namespace nmt
