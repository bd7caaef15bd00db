#pragma once

#include "scoring/metrics.h"

namespace nmt {

// One or more translations of a text, ready to score against.
class References {
 public:
  // Joins references that are split into pieces, and says so.
  explicit References(std::vector<Lines> translations);

  // The hypotheses, with their pieces joined if the references had pieces.
  Lines comparable(Lines hypotheses) const;
  const std::vector<Lines>& all() const { return translations_; }

  // Then BLEU means nothing.
  bool lack_spaces_for(BleuTokenizer tokenizer) const;

  // `setting` names the option that chooses the tokenizer.
  void warn_if_unspaced_for_ter() const;
  void warn_if_unspaced(BleuTokenizer tokenizer, std::string_view setting) const;

 private:
  std::vector<Lines> translations_;
  std::string_view mark_;  // Of their pieces; empty for whole words.
};

}  // namespace nmt
