#include "text/plain_marks.h"

#include <unicode/normalizer2.h>

#include <algorithm>

#include "base/utf8.h"

namespace nmt {

const std::map<char32_t, std::string>& plain_marks() {
  static const auto kMarks = [] {
    std::map<char32_t, std::string> marks;
    for (const auto& [forms, plain] : std::initializer_list<std::pair<std::u32string_view, const char*>>{
             {U"‘’‚‛‹›′ʼ´", "'"},
             {U"“”„‟«»″〝〞「」『』《》", "\""},
             {U"‐‑‒–—―−", "-"},
             {U"…", "..."},
             {U"⁄∕", "/"},
             {U"。", "."},
             {U"、，،", ","},
             {U"؟？", "?"},
             {U"\u00A0\u2002\u2003\u2007\u2009\u200A\u202F\u3000", " "},
             {U"\u00AD\u200B\u200C\u200D\u200E\u200F\u2060\uFEFF", ""}}) {
      for (const char32_t form : forms) marks[form] = plain;
    }
    return marks;
  }();
  return kMarks;
}

std::string without_accents(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  std::string apart;
  icu::Normalizer2::getNFDInstance(status)->normalize(icu::UnicodeString::fromUTF8(text), status).toUTF8String(apart);
  std::u32string letters = utf8::decode(apart);
  // Not a Hangul syllable's parts, nor the stroke that makes = into ≠.
  const auto is_accent = [](char32_t each) { return each >= U'\u0300' && each < U'\u0334'; };
  return std::erase_if(letters, is_accent) > 0 ? utf8::encode(letters) : std::string(text);
}

bool knows(const Tokenizer& tokenizer, std::string_view text) {
  return std::ranges::all_of(tokenizer.split(text),
                             [&](const std::string& piece) { return tokenizer.vocabulary().has(piece); });
}

std::string with_plain_marks(const Tokenizer& tokenizer, std::string_view line) {
  if (tokenizer.subword_model().empty()) return std::string(line);
  std::string text;
  std::map<char32_t, bool> is_replaced;
  for (size_t start = 0, end = 0; start < line.size(); start = end) {
    const auto mark = plain_marks().find(utf8::next(line, end).value_or(0));
    const std::string own(line.substr(start, end - start));
    if (mark != plain_marks().end() && !is_replaced.contains(mark->first))
      is_replaced[mark->first] = !knows(tokenizer, own) && knows(tokenizer, mark->second);
    text += mark != plain_marks().end() && is_replaced[mark->first] ? mark->second : own;
  }
  return text;
}

}  // namespace nmt
