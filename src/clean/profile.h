#pragma once

#include <array>
#include <functional>
#include <string>

#include "io/text_pair.h"
#include "lexicon/lexicon.h"
#include "lexicon/words.h"

namespace nmt {

// A word or a placeholder.
struct ProfiledWord {
  uint32_t key = 0;
  uint32_t stem = 0;
  WordKind kind = WordKind::kMark;
  bool follows_space = false;
  bool is_placeholder = false;
  bool is_shared = false;  // The other side has it too, as it does names and code.

  bool has_letters() const { return kind <= WordKind::kUncased; }
};

struct SideProfile {
  std::vector<ProfiledWord> words;
  int length = 0;  // In characters, without placeholders.
  // These two are of the words that aren't shared.
  std::vector<uint16_t> grams;  // Hashes of three letters in a row, or of one ideograph.
  int script = -1;              // ICU's code for that of most letters, if there are a few. Japanese counts as Han.
  std::vector<std::string> numbers;
  std::vector<uint32_t> tags;  // Sorted. One of each name or kind has the same number.
  bool is_garbled = false;
  bool is_noise = false;  // Question marks in place of a script, or a very long run of letters and digits.

  int count_words() const;  // Those with letters.
};

// What the checks need to know of a pair.
struct PairProfile {
  static constexpr size_t kMostBytes = 4000;  // Of a side, which is read no further.

  PairProfile() = default;
  // Both sides are UTF-8. The profile points to the pair.
  explicit PairProfile(const TextPair& pair);

  WordPair stems() const;

  std::array<SideProfile, 2> sides;
  const TextPair* text = nullptr;
  uint64_t key = 0;
  bool is_copy = false;  // Both have the same words, and some.
  // Their tags and numbers needn't agree: one is cut, or they are plural messages, which have branches as each language
  // needs.
  bool is_loose = false;
  bool has_language_tag = false;
};

uint64_t key_of_pair(const TextPair& pair);

// Pairs to learn from. Each is different, and their order is random.
using Sample = std::vector<const PairProfile*>;

Sample those_that(const Sample& sample, int threads, const std::function<bool(const PairProfile&)>& pass);

}  // namespace nmt
