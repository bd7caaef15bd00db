#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// Words for a lexicon, in any script and without a dictionary.
namespace nmt {

// The first three have letters of a script with capitals.
enum class WordKind : uint8_t { kLowercase, kCapitalized, kUppercase, kUncased, kNumber, kMark };

struct WordSpan {
  size_t begin = 0;
  size_t end = 0;
  WordKind kind = WordKind::kMark;

  std::u32string_view in(std::u32string_view text) const { return text.substr(begin, end - begin); }
};

// A word is a run of letters or of digits, or any other sign. Where a script has no spaces, it is an ideograph, a run
// of one kind of kana, or else any three letters in a row, so those overlap.
std::vector<WordSpan> split_words(std::u32string_view text);

// Those of a masked line, without its signs and whatever stands in ｟ and ｠.
std::vector<WordSpan> words_outside_tokens(std::u32string_view text);

char32_t without_case(char32_t letter);

// A hash that ignores letter case.
uint32_t key_of_word(std::u32string_view word);
// The same, of its first few letters, so that the forms of a word share their counts.
uint32_t key_of_stem(std::u32string_view word);

}  // namespace nmt
