#pragma once

#include <unordered_map>

#include "clean/rules.h"

namespace nmt {

// Tells a line that was left untranslated from one that rightly stays the same, such as a name, a command or "OK", by
// what the corpus's other pairs do with its words.
class CopyCheck {
 public:
  explicit CopyCheck(const Sample& sample);

  bool is_untranslated(const PairProfile& pair, bool is_in_sample) const;

 private:
  // Of the sources that have a word.
  struct Counts {
    float translated = 0;
    float kept = 0;  // The pair is translated, but has the word on both sides.
    float copied = 0;
  };

  std::unordered_map<uint32_t, Counts> words_;
  std::array<double, 4> rare_words_kept_{};  // The share, by WordKind.
  double copied_by_mistake_ = 0;             // The share of pairs.
};

}  // namespace nmt
