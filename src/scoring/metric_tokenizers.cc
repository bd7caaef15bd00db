#include "scoring/metric_tokenizers.h"

#include <unicode/locid.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>

#include "base/utf8.h"
#include "scoring/mecab.h"

namespace nmt {
namespace {

using Text = std::u32string;
using LetterTest = bool (*)(char32_t);

bool is_digit(char32_t letter) { return letter >= U'0' && letter <= U'9'; }
bool is_no_digit(char32_t letter) { return !is_digit(letter); }
bool is_period_or_comma(char32_t letter) { return letter == U'.' || letter == U','; }
bool is_hyphen(char32_t letter) { return letter == U'-'; }

bool is_always_split(char32_t letter) {
  return letter == U' ' ||
         (is_ascii_punctuation(letter) && letter != U'\'' && !is_hyphen(letter) && !is_period_or_comma(letter));
}

bool in_category(char32_t letter, uint32_t mask) { return (U_GET_GC_MASK(static_cast<UChar32>(letter)) & mask) != 0; }
bool is_no_number(char32_t letter) { return !in_category(letter, U_GC_N_MASK); }
bool is_punctuation(char32_t letter) { return in_category(letter, U_GC_P_MASK); }
bool is_symbol(char32_t letter) { return in_category(letter, U_GC_S_MASK); }

// The set that sacreBLEU really splits on. It includes general punctuation and omits the supplementary planes.
bool is_chinese(char32_t letter) {
  constexpr std::array<std::pair<char32_t, char32_t>, 13> kRanges = {{{0x2001, 0x2A6D},
                                                                      {0x2E80, 0x2FDF},
                                                                      {0x2FF0, 0x303F},
                                                                      {0x3100, 0x312F},
                                                                      {0x31A0, 0x31EF},
                                                                      {0x3200, 0x4DB5},
                                                                      {0x4E00, 0x9FBB},
                                                                      {0xF900, 0xFA2D},
                                                                      {0xFA30, 0xFA6A},
                                                                      {0xFA70, 0xFAD9},
                                                                      {0xFE10, 0xFE1F},
                                                                      {0xFE30, 0xFE4F},
                                                                      {0xFF00, 0xFFEF}}};
  return std::ranges::any_of(kRanges,
                             [&](const auto& range) { return letter >= range.first && letter <= range.second; });
}

Text isolate(const Text& text, LetterTest test) {
  Text result;
  for (const char32_t letter : text) result += test(letter) ? Text{U' ', letter, U' '} : Text{letter};
  return result;
}

enum class Isolate : uint8_t { kFirst, kSecond };

// Finds two neighbouring letters and puts spaces around one. Matches don't overlap, as in a regular expression.
Text split_pairs(const Text& text, LetterTest first, LetterTest second, Isolate which) {
  Text result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i + 1 < text.size() && first(text[i]) && second(text[i + 1])) {
      result +=
          which == Isolate::kFirst ? Text{U' ', text[i], U' ', text[i + 1]} : Text{text[i], U' ', text[i + 1], U' '};
      ++i;
    } else {
      result += text[i];
    }
  }
  return result;
}

Text split_western_punctuation(Text text) {
  text = isolate(text, is_always_split);
  text = split_pairs(text, is_no_digit, is_period_or_comma, Isolate::kSecond);
  text = split_pairs(text, is_period_or_comma, is_no_digit, Isolate::kFirst);
  return split_pairs(text, is_digit, is_hyphen, Isolate::kSecond);
}

Text unescape(Text text) {
  constexpr std::array<std::pair<std::u32string_view, std::u32string_view>, 5> kInOrder = {
      {{U"<skipped>", U""}, {U"&quot;", U"\""}, {U"&amp;", U"&"}, {U"&lt;", U"<"}, {U"&gt;", U">"}}};
  for (const auto& [from, to] : kInOrder) {
    for (size_t at = text.find(from); at != Text::npos; at = text.find(from, at + to.size())) {
      text.replace(at, from.size(), to);
    }
  }
  return text;
}

}  // namespace

bool is_ascii_punctuation(char32_t letter) {
  return std::u32string_view(UR"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)").find(letter) != std::u32string_view::npos;
}

std::u32string tokenize_for_bleu(std::u32string_view line, BleuTokenizer tokenizer) {
  while (!line.empty() && utf8::is_space(line.back())) line.remove_suffix(1);
  Text text(line);
  switch (tokenizer) {
    case BleuTokenizer::k13a:
      text = unescape(text);
      text.insert(text.begin(), U' ');
      text.push_back(U' ');
      return split_western_punctuation(text);
    case BleuTokenizer::kIntl:
      text = split_pairs(text, is_no_number, is_punctuation, Isolate::kSecond);
      text = split_pairs(text, is_punctuation, is_no_number, Isolate::kFirst);
      return isolate(text, is_symbol);
    case BleuTokenizer::kZh:
      text.erase(text.begin(), std::ranges::find_if_not(text, utf8::is_space));
      return split_western_punctuation(isolate(text, is_chinese));
    case BleuTokenizer::kChar:
      return isolate(text, [](char32_t) { return true; });
    case BleuTokenizer::kMecab:
      return utf8::decode(split_with_mecab(std::string(utf8::trim(utf8::encode(text)))));
    case BleuTokenizer::kAuto:
      throw std::logic_error("BLEU's tokenizer was not chosen");
    case BleuTokenizer::kNone:
      break;
  }
  return text;
}

}  // namespace nmt
