#include "clean/garbled.h"

#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "base/utf8.h"

namespace nmt {
namespace {

using CodePage = std::map<char32_t, char>;  // Its upper half.

CodePage code_page(const char* name) {
  CodePage bytes;
  for (int code = 0x80; code <= 0xff; ++code) {
    const auto byte = static_cast<char>(code);
    bytes[icu::UnicodeString(&byte, 1, name).char32At(0)] = byte;
  }
  return bytes;
}

// One such letter may be chance, as in "Spaß…", unless it starts as most do.
bool is_misread_utf8(std::u32string_view text, const CodePage& page) {
  std::string bytes;
  for (const char32_t letter : text) {
    const auto found = letter < 0x80 ? page.end() : page.find(letter);
    if (letter >= 0x80 && found == page.end()) return false;
    bytes += letter < 0x80 ? static_cast<char>(letter) : found->second;
  }
  if (!utf8::is_valid(bytes)) return false;
  const size_t saved = text.size() - utf8::decode(bytes).size();
  return saved > 2 || (saved > 0 && text.find_first_of(U"ÂÃÄÅâ") != std::u32string_view::npos);
}

bool is_ascii_letter_or_digit(char32_t letter) { return letter < 0x80 && std::isalnum(static_cast<int>(letter)) != 0; }

}  // namespace

bool is_garbled(std::u32string_view text) {
  static const std::array kPages = {code_page("windows-1252"), code_page("windows-1251")};
  const auto is_damage = [](char32_t letter) {
    return letter == U'\uFFFD' || letter < U'\t' || (letter >= 0x80 && letter < 0xa0 && letter != 0x85);
  };
  if (std::ranges::any_of(text, is_damage)) return true;
  if (std::ranges::all_of(text, [](char32_t letter) { return letter < 0x80; })) return false;
  return std::ranges::any_of(kPages, [&](const CodePage& page) { return is_misread_utf8(text, page); });
}

bool is_noise(std::u32string_view text) {
  constexpr size_t kLongestWord = 80;
  const auto marks = static_cast<size_t>(std::ranges::count(text, U'?'));
  if (marks > 4 && 2 * marks > text.size()) return true;
  size_t run = 0;
  return std::ranges::any_of(
      text, [&](char32_t letter) { return (run = is_ascii_letter_or_digit(letter) ? run + 1 : 0) > kLongestWord; });
}

}  // namespace nmt
