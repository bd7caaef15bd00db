#include "base/utf8.h"

#include <unicode/bytestream.h>
#include <unicode/locid.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>

namespace nmt::utf8 {

std::optional<char32_t> next(std::string_view text, size_t& position) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data() + position);
  const auto available = static_cast<int32_t>(std::min<size_t>(text.size() - position, U8_MAX_LENGTH));
  int32_t used = 0;
  UChar32 code_point = 0;
  U8_NEXT(bytes, used, available, code_point);  // NOLINT(bugprone-inc-dec-in-conditions): inside ICU's macro.
  position += used;
  if (code_point < 0) return std::nullopt;
  return static_cast<char32_t>(code_point);
}

std::string encode(std::u32string_view text) {
  icu::UnicodeString letters;
  for (const char32_t letter : text) letters.append(static_cast<UChar32>(letter));
  std::string bytes;
  return letters.toUTF8String(bytes);
}

size_t boundary_from(std::string_view text, size_t position) {
  for (int step = 1; step < U8_MAX_LENGTH && position < text.size() && U8_IS_TRAIL(text[position]); ++step) ++position;
  return std::min(position, text.size());
}

std::string to_upper(std::string_view text, const std::string& language) {
  std::string bytes;
  return icu::UnicodeString::fromUTF8(text).toUpper(icu::Locale(language.c_str())).toUTF8String(bytes);
}

std::string to_lower(std::string_view text, const std::string& language) {
  std::string bytes;
  return icu::UnicodeString::fromUTF8(text).toLower(icu::Locale(language.c_str())).toUTF8String(bytes);
}

std::string to_title(std::string_view text) {
  std::u32string letters = decode(text);
  for (size_t i = 0; i < letters.size(); ++i) {
    if (i == 0 || letters[i - 1] == U' ')
      letters[i] = static_cast<char32_t>(u_totitle(static_cast<UChar32>(letters[i])));
  }
  return encode(letters);
}

bool is_valid(std::string_view text) {
  for (size_t position = 0; position < text.size();) {
    if (static_cast<uint8_t>(text[position]) < 0x80) {
      ++position;
    } else if (!next(text, position)) {
      return false;
    }
  }
  return true;
}

std::u32string decode(std::string_view text) {
  std::u32string decoded;
  for (size_t position = 0; position < text.size();) decoded += next(text, position).value_or(U'\uFFFD');
  return decoded;
}

std::string normalized(std::string_view text) {
  if (std::ranges::all_of(text, [](char byte) { return static_cast<uint8_t>(byte) < 0x80; })) return std::string(text);
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  UErrorCode status = U_ZERO_ERROR;
  icu::Normalizer2::getNFKCInstance(status)->normalizeUTF8(0, text, sink, nullptr, status);
  return result;
}

bool is_space(char32_t code_point) {
  constexpr std::u32string_view kSingles = U"\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000";
  if (code_point < 0x80)
    return (code_point >= 0x09 && code_point <= 0x0d) || (code_point >= 0x1c && code_point <= 0x20);
  return (code_point >= 0x2000 && code_point <= 0x200a) || kSingles.find(code_point) != std::u32string_view::npos;
}

std::string abridged(const std::string& text, size_t bytes) {
  return text.size() <= bytes ? text : text.substr(0, boundary_from(text, bytes)) + "…";
}

bool is_alphabetic(char32_t code_point) { return u_isalpha(static_cast<UChar32>(code_point)) != 0; }

bool has_letters(std::string_view text) {
  for (size_t position = 0; position < text.size();) {
    if (is_alphabetic(next(text, position).value_or(U'a'))) return true;
  }
  return false;
}

bool is_blank(std::string_view text) {
  for (size_t position = 0; position < text.size();) {
    if (!is_space(next(text, position).value_or(U'\uFFFD'))) return false;
  }
  return true;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\v\f";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::vector<std::u32string_view> split_on_space(std::u32string_view text) {
  std::vector<std::u32string_view> words;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size() && !is_space(text[i])) continue;
    if (i > start) words.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  return words;
}

}  // namespace nmt::utf8
