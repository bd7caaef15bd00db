#include "lexicon/words.h"

#include <unicode/uchar.h>

#include "base/random.h"
#include "base/utf8.h"
#include "io/languages.h"

namespace nmt {
namespace {

enum class Sign : uint8_t { kSpace, kLetter, kDigit, kIdeograph, kHiragana, kKatakana, kUnspaced, kOther };

Sign sign_of(char32_t letter) {
  const auto code = static_cast<UChar32>(letter);
  if (letter < 0x80) {
    return (letter | 0x20U) - U'a' < 26 ? Sign::kLetter
           : letter - U'0' < 10         ? Sign::kDigit
           : letter <= U' '             ? Sign::kSpace
                                        : Sign::kOther;
  }
  if (utf8::is_space(letter) || letter == U'\u200B') return Sign::kSpace;
  if (u_isdigit(code) != 0) return Sign::kDigit;
  // Joiners stand inside the words of Persian and of India's scripts.
  if ((U_GET_GC_MASK(code) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_CF_MASK)) == 0) return Sign::kOther;
  if (letter >= U'\u3040' && letter <= U'\u30FF') return letter < U'\u30A0' ? Sign::kHiragana : Sign::kKatakana;
  if (letter < U'\u0E00' || u_isUUppercase(code) != 0 || u_isULowercase(code) != 0 ||
      !is_written_without_spaces(letter))
    return Sign::kLetter;
  return letter >= U'\u2E80' ? Sign::kIdeograph : Sign::kUnspaced;
}

WordKind kind_of(std::u32string_view word, Sign sign) {
  if (sign == Sign::kDigit) return WordKind::kNumber;
  if (sign == Sign::kOther) return WordKind::kMark;
  const auto is_capital = [](char32_t letter) { return u_isupper(static_cast<UChar32>(letter)) != 0; };
  if (is_capital(word.front()))
    return word.size() > 1 && is_capital(word[1]) ? WordKind::kUppercase : WordKind::kCapitalized;
  return u_islower(static_cast<UChar32>(word.front())) != 0 ? WordKind::kLowercase : WordKind::kUncased;
}

}  // namespace

std::vector<WordSpan> split_words(std::u32string_view text) {
  constexpr size_t kUnspacedLetters = 3;
  std::vector<WordSpan> words;
  words.reserve(text.size() / 2);
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    const Sign sign = sign_of(text[begin]);
    const bool runs_on = sign != Sign::kOther && sign != Sign::kIdeograph;
    for (end = begin + 1; runs_on && end < text.size() && sign_of(text[end]) == sign;) ++end;
    if (sign == Sign::kSpace) continue;
    const size_t length = sign == Sign::kUnspaced ? std::min(kUnspacedLetters, end - begin) : end - begin;
    for (size_t first = begin; first + length <= end; ++first)
      words.push_back({first, first + length, kind_of(text.substr(first, length), sign)});
  }
  return words;
}

std::vector<WordSpan> words_outside_tokens(std::u32string_view text) {
  std::vector<WordSpan> words = split_words(text);
  size_t token_end = 0;
  size_t kept = 0;
  for (const WordSpan word : words) {
    if (text[word.begin] == U'｟') {
      const size_t end = text.find_first_of(U" ｟｠", word.end);
      if (end != std::u32string_view::npos && text[end] == U'｠') token_end = end;
    }
    if (word.kind != WordKind::kMark && word.begin >= token_end) words[kept++] = word;
  }
  words.resize(kept);
  return words;
}

char32_t without_case(char32_t letter) {
  if (letter < 0x80) return letter - U'A' < 26 ? letter | 0x20U : letter;
  return static_cast<char32_t>(u_foldCase(static_cast<UChar32>(letter), U_FOLD_CASE_DEFAULT));
}

uint32_t key_of_word(std::u32string_view word) {
  uint64_t key = 0;
  for (const char32_t letter : word) key = mix64(key ^ without_case(letter));
  return static_cast<uint32_t>(key);
}

uint32_t key_of_stem(std::u32string_view word) {
  constexpr size_t kStemLetters = 5;
  return key_of_word(word.substr(0, kStemLetters));
}

}  // namespace nmt
