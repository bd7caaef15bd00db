#pragma once

#include <string>
#include <string_view>

#include "batch/pair.h"
#include "text/pipeline.h"

namespace nmt {

// The tokens that a translation may use, given its source's. Scoring only those saves most of the output layer's time.
class Shortlist {
 public:
  // `text` is what to_text() gave, or empty. It names tokens, so it outlasts a change of the vocabularies.
  Shortlist(const TextPipeline& pipeline, std::string_view text);

  // Adds the frequent tokens of these targets, and the translations of these sources' tokens.
  void learn(std::span<const TokenPair> pairs, int threads);

  // In rising order. It has the source's own tokens, and every special, protected and byte token.
  TokenIds tokens_for(TokenSpan source) const;

  // As CTranslate2's vmap.txt. A line has a source token, a tab, and target tokens with spaces between them. Those of
  // the line without a source token are always allowed.
  std::string to_text() const;

 private:
  void add_unconditional_tokens();
  void add_text(std::string_view text);
  void sort();

  const TextPipeline& pipeline_;
  TokenIds always_;
  std::vector<TokenIds> by_source_;
};

}  // namespace nmt
