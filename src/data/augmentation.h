#pragma once

#include <functional>

#include "base/random.h"
#include "data/options.h"
#include "io/text_pair.h"

// Changes that make a training pair more like the text that users type. Each is a function of its random stream.
namespace nmt {

// Which of them one use of a pair gets. Drawing this needs no text, so a pair that gets none is never decoded.
class Augmentation {
 public:
  Augmentation(const AugmentationConfig& shares, bool masks, uint64_t key);

  bool changes_text(bool has_placeholders) const { return has_any_ || (renumbers_ && has_placeholders); }

  // The pairs are masked, and have no prefixes. `other_pair` gives one to join, or none. Where `edits_words` is false,
  // as for a pair with protected tokens, only joining applies.
  TextPair apply(TextPair pair, bool edits_words, const std::function<std::optional<TextPair>(uint64_t)>& other_pair);
  // After that, and after hints and a match.
  TextPair renumber(TextPair pair);

 private:
  bool draws(double share);

  RandomStream random_;
  bool masks_;
  bool has_any_ = false;
  bool renumbers_;
  bool joins_, has_numbers_, copies_, loses_punctuation_, has_typos_, is_upper_, is_title_, is_lower_;
};

}  // namespace nmt
