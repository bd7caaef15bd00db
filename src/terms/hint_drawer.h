#pragma once

#include <span>
#include <unordered_map>
#include <unordered_set>

#include "base/random.h"
#include "io/text_pair.h"
#include "lexicon/words.h"

namespace nmt {

// Gives training pairs hints like those that a glossary gives, for words and phrases that a lexicon aligns. So that a
// model follows a hint rather than its own habits, some are for words that it has never seen, and some are in another
// inflection than the target's. Safe to share between threads.
class HintDrawer {
 public:
  // The pairs are masked. The result doesn't depend on `threads`.
  HintDrawer(std::span<const TextPair> sample, int threads);

  // A made-up word also changes the target. A pair in which nothing is aligned stays as it is.
  TextPair with_some_hints(const TextPair& pair, RandomStream& random) const;

  // Puts a made-up word in place of one that a pair's target shares with its match's, so that only the match can tell
  // it.
  void reword(TextPair& pair, std::string& match, RandomStream& random) const;

 private:
  struct Line;
  struct Phrase;

  void learn_words(std::span<const TextPair> sample);
  float link(uint32_t source, uint32_t target) const;
  std::vector<Phrase> aligned_phrases(const Line& source, const Line& target) const;
  std::u32string made_up_like(std::u32string_view word, RandomStream& random) const;
  std::u32string base_form(std::u32string_view word, std::u32string_view source_word) const;

  std::unordered_map<uint64_t, float> links_;   // By the keys of a source word and a target word.
  std::unordered_set<uint32_t> common_;         // Source words such as articles, which no glossary has.
  std::vector<std::u32string> words_;           // The targets', without case, in order.
  std::vector<std::u32string> reversed_words_;  // Likewise, each from its end.
};

}  // namespace nmt
