#pragma once

#include <optional>

#include "scoring/metrics.h"
#include "text/tag_remover.h"

namespace nmt {

// One or more translations of a text, ready to score against.
class References {
 public:
  // Joins references that are split into pieces, and says so. With `tags`, also applies case markup and takes the tags
  // out.
  explicit References(std::vector<Lines> translations, std::optional<TagRemover> tags = std::nullopt);

  // The hypotheses, treated as the references were.
  Lines comparable(Lines hypotheses) const;
  const std::vector<Lines>& all() const { return translations_; }

  // The settings for these references. kAuto becomes 13a, or for text without spaces zh if it is Chinese, or else char.
  ScoringConfig fit(ScoringConfig scoring) const;

  // Then BLEU means nothing.
  bool lack_spaces_for(BleuTokenizer tokenizer) const;

  void warn_if_unspaced_for_ter() const;
  // `setting` names the option that chooses the tokenizer.
  void warn_if_unspaced(BleuTokenizer tokenizer, std::string_view setting) const;

 private:
  Lines joined(Lines hypotheses) const;

  std::vector<Lines> translations_;
  std::string_view mark_;  // Of their pieces; empty for whole words.
  std::optional<TagRemover> tags_;
};

}  // namespace nmt
