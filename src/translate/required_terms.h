#pragma once

#include "decode/beam_search.h"
#include "terms/term_forms.h"
#include "text/tokenizer.h"

namespace nmt {

// The terms that one sentence's translation must have, as tokens.
class RequiredTerms {
 public:
  // Once a translation has `patience` tokens, it may only write the terms that it still lacks.
  RequiredTerms(const Tokenizer& target, const Inflection& inflection, int64_t patience)
      : target_(&target), inflection_(&inflection), patience_(patience) {}

  // Any of the translations will do. Nothing is added if the vocabulary can write none of them.
  void add(const std::vector<std::string>& translations, int times);

  // How far one hypothesis has come.
  class Progress;

 private:
  struct Spelling {
    size_t term;
    TokenIds ids;
    std::u32string last_word;   // Folded. Empty if the term doesn't end in a word that could go on.
    bool needs_a_sign = false;  // It has no space before it, so it can only follow one, such as a quote.
  };

  void add_spellings(size_t term, const std::string& translation);

  const Tokenizer* target_;
  const Inflection* inflection_;
  int64_t patience_;
  std::vector<Spelling> spellings_;
  std::vector<int> times_;    // By term.
  std::vector<int> lengths_;  // By term: its longest spelling's.
};

// Wraps `extend` so that it offers each hypothesis the next token of every term that it lacks, tells the search how far
// each candidate would come, and lets none end too soon or write a term too often. There is one for each sentence.
ExtendFunction requiring_terms(ExtendFunction extend, std::span<const RequiredTerms> sentences);

}  // namespace nmt
