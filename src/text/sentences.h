#pragma once

#include "text/masker.h"

namespace nmt {

// A line is gaps[0] + sentences[0] + gaps[1] + ... + gaps.back(). A gap holds spaces, and tags that reach over several
// sentences.
struct SplitLine {
  std::vector<std::string> gaps;
  std::vector<std::string> sentences;

  // A space between two sentences comes and goes as the translation's script wants it.
  std::string join(const std::vector<std::string>& translations) const;
};

// By ICU's rules for that language, which may be empty. No sentence ends inside a placeholder, or inside a pair of tags
// unless both lie between sentences.
SplitLine split_sentences(std::string_view line, const Masker& masker, const std::string& language);

}  // namespace nmt
