#pragma once

#include <span>

#include "text/masker.h"

namespace nmt {

// Leaves the words of a line, so that a score measures translation. A tag is copied or even forced, and BLEU would
// count each of its parts as a right word.
class TagRemover {
 public:
  // Tags are what `masker` finds, whatever stands in ｟ and ｠, and those of `protected_tokens` that look like one.
  explicit TagRemover(Masker masker, std::span<const std::string> protected_tokens = {});

  bool has_tags(const std::string& line) const { return remove(line) != line; }

  // A paired tag leaves nothing, since it may stand inside a word, and any other leaves a space.
  std::string remove(const std::string& line) const;

 private:
  Masker masker_;
  std::vector<std::string> listed_;
};

// Gives tokenized text the capitals that the OpenNMT Tokenizer's case markup stands for, in place of that markup.
std::string apply_case_markup(const std::string& line);

}  // namespace nmt
