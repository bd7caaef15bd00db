#include "text/opennmt/casing.h"

#include <unicode/locid.h>
#include <unicode/unistr.h>

#include <algorithm>

namespace nmt::opennmt {
namespace {

constexpr std::string_view kCapitalized = "｟mrk_case_modifier_C｠";
constexpr std::string_view kRegionStart = "｟mrk_begin_case_region_U｠";
constexpr std::string_view kRegionEnd = "｟mrk_end_case_region_U｠";

// `map` is optional.
void append_mapped(const Letter& letter, UChar32 (*map)(UChar32), std::string& text) {
  const auto mapped = map != nullptr ? static_cast<char32_t>(map(static_cast<UChar32>(letter.value))) : letter.value;
  text += mapped == letter.value ? letter.bytes : utf8::encode({&mapped, 1});
}

bool is_single_capital(const Token& token) {
  return token.casing == Casing::kCapitalized && letters_of(token.text).size() == 1;
}

bool is_in_capitals(const Token& token) { return token.casing == Casing::kUpper || is_single_capital(token); }

// For each token, whether the next one that has any case is in capitals.
std::vector<bool> capitals_follow(const Tokens& tokens) {
  std::vector<bool> follow(tokens.size());
  for (size_t i = tokens.size(); i-- > 1;)
    follow[i - 1] = tokens[i].casing == Casing::kNone ? follow[i] : is_in_capitals(tokens[i]);
  return follow;
}

bool stays_in_soft_region(const Token& token, bool capitals_follow) {
  if (token.casing != Casing::kNone) return is_in_capitals(token);
  const auto is_number = [](const Letter& letter) { return letter.kind() == Kind::kNumber; };
  return !is_placeholder(token.text) && (capitals_follow || std::ranges::all_of(letters_of(token.text), is_number));
}

// The letter after the last "_" of such a token.
std::optional<Casing> casing_named(std::string_view token, std::string_view usual) {
  const std::string_view start = usual.substr(0, usual.rfind('_') + 1);
  if (token.size() != usual.size() || !token.starts_with(start) || !token.ends_with(kClosing)) return std::nullopt;
  const char name = token[start.size()];
  return name == 'C' ? Casing::kCapitalized : name == 'U' ? Casing::kUpper : Casing::kNone;
}

}  // namespace

Casing with_letter(Casing before, const Letter& letter, size_t place) {
  if (before == Casing::kNone) {
    if (!letter.is_lower() && !letter.is_upper()) return Casing::kNone;
    return place > 0 ? Casing::kMixed : letter.is_lower() ? Casing::kLower : Casing::kCapitalized;
  }
  if (before == Casing::kCapitalized && place == 1) return letter.is_upper() ? Casing::kUpper : before;
  return (before == Casing::kUpper ? letter.is_upper() : letter.is_lower()) ? before : Casing::kMixed;
}

Casing casing_of(std::string_view word) {
  Casing casing = Casing::kNone;
  for (size_t place = 0; const Letter& letter : letters_of(word)) {
    if (letter.kind() == Kind::kLetter) casing = with_letter(casing, letter, place++);
  }
  return casing;
}

void make_lower_case(Token& token, const std::string& language) {
  token.casing = casing_of(token.text);
  if (!language.empty()) token.text = utf8::to_lower(token.text, language);
  if (!language.empty() || token.casing == Casing::kLower) return;
  std::string lower;
  for (const Letter& letter : letters_of(token.text))
    append_mapped(letter, letter.is_upper() ? u_tolower : nullptr, lower);
  token.text = std::move(lower);
}

std::string restore_case(std::string_view text, Casing casing, const std::string& language) {
  std::string restored;
  if (casing != Casing::kUpper && casing != Casing::kCapitalized) return std::string(text);
  if (!language.empty()) {
    if (casing == Casing::kUpper) return utf8::to_upper(text, language);
    return icu::UnicodeString::fromUTF8(text)
        .toTitle(nullptr, icu::Locale(language.c_str()), U_TITLECASE_WHOLE_STRING)
        .toUTF8String(restored);
  }
  for (const Letter& letter : letters_of(text))
    append_mapped(letter, casing == Casing::kUpper || restored.empty() ? u_toupper : nullptr, restored);
  return restored;
}

std::vector<CaseMarkup> case_markup_of(const Tokens& tokens, bool has_soft_regions) {
  const std::vector<bool> follow = capitals_follow(tokens);
  std::vector<CaseMarkup> markup(tokens.size());
  bool is_in_region = false;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (is_in_region) {
      if (has_soft_regions ? stays_in_soft_region(token, follow[i])
                           : token.casing == Casing::kUpper && token.continues_word)
        continue;
      markup[i - 1].after = kRegionEnd;
    }
    is_in_region = token.casing == Casing::kUpper || (has_soft_regions && follow[i] && is_single_capital(token));
    markup[i].before = is_in_region ? kRegionStart : token.casing == Casing::kCapitalized ? kCapitalized : "";
  }
  if (is_in_region) markup.back().after = kRegionEnd;
  return markup;
}

bool CaseReader::take_markup(std::string_view token) {
  if (const auto casing = casing_named(token, kCapitalized)) {
    modifier_ = casing;
  } else if (const auto of_region = casing_named(token, kRegionStart)) {
    region_ = *of_region;
    modifier_.reset();
  } else if (casing_named(token, kRegionEnd)) {
    region_ = Casing::kNone;
    modifier_.reset();
  } else {
    return false;
  }
  return true;
}

Casing CaseReader::take_casing() { return std::exchange(modifier_, std::nullopt).value_or(region_); }

}  // namespace nmt::opennmt
