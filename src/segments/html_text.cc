#include "segments/html_text.h"

#include <unicode/uchar.h>
#include <unicode/unorm2.h>

#include <charconv>
#include <map>
#include <regex>

#include "base/utf8.h"

namespace nmt {
namespace {

// Such as #233 or #xE9. It is 0 for anything else.
char32_t numbered_character(std::string_view name) {
  const bool is_hexadecimal = name.starts_with("#x") || name.starts_with("#X");
  name.remove_prefix(is_hexadecimal ? 2 : 1);
  uint32_t number = 0;
  const auto read = std::from_chars(name.data(), name.data() + name.size(), number, is_hexadecimal ? 16 : 10);
  return read.ptr == name.data() + name.size() ? number : 0;
}

// Such as eacute or szlig. It is 0 for anything else.
char32_t named_character(std::string_view name) {
  static const std::map<std::string_view, char32_t> kWhole = {{"apos", U'\''}, {"rsquo", U'’'},  {"szlig", U'ß'},
                                                              {"aelig", U'æ'}, {"AElig", U'Æ'},  {"oelig", U'œ'},
                                                              {"OElig", U'Œ'}, {"oslash", U'ø'}, {"Oslash", U'Ø'}};
  static const std::map<std::string_view, UChar32> kAccents = {{"grave", 0x300}, {"acute", 0x301}, {"circ", 0x302},
                                                               {"tilde", 0x303}, {"uml", 0x308},   {"ring", 0x30a},
                                                               {"caron", 0x30c}, {"cedil", 0x327}};
  if (const auto whole = kWhole.find(name); whole != kWhole.end()) return whole->second;
  const auto accent = kAccents.find(name.substr(1));
  if (accent == kAccents.end()) return 0;
  UErrorCode status = U_ZERO_ERROR;
  return std::max(unorm2_composePair(unorm2_getNFCInstance(&status), name.front(), accent->second), 0);
}

// Of the entity that `text` starts with, without & and ;. Empty if it starts with none.
std::string_view entity_name(std::string_view text) {
  static const std::regex kEntity("&(#?[A-Za-z0-9]{1,31});");
  std::cmatch found;
  if (!text.starts_with('&') || !std::regex_search(text.data(), text.data() + text.size(), found, kEntity,
                                                   std::regex_constants::match_continuous))
    return {};
  return text.substr(1, found.length(1));
}

}  // namespace

std::string with_letters_for_entities(std::string_view html) {
  std::string text;
  bool is_in_tag = false;
  while (!html.empty()) {
    is_in_tag = html.front() == '<' || (is_in_tag && html.front() != '>');
    const std::string_view name = is_in_tag ? "" : entity_name(html);
    const char32_t letter = name.empty() ? 0 : name.starts_with('#') ? numbered_character(name) : named_character(name);
    const bool is_letter = letter == U'\'' || letter == U'’' || u_isalpha(static_cast<UChar32>(letter)) != 0;
    text += is_letter ? utf8::encode(std::u32string(1, letter)) : std::string(1, html.front());
    html.remove_prefix(is_letter ? name.size() + 2 : 1);
  }
  return text;
}

std::string escaped_as_html(std::string_view translation, std::string_view source) {
  std::string html;
  for (; !translation.empty(); translation.remove_prefix(1)) {
    const char sign = translation.front();
    const std::string_view tag = sign == '<' ? translation.substr(0, translation.find_first_of(" >")) : "";
    const auto is_in_source = [&](const char* end) {
      return source.find(std::string(tag) + end) != std::string_view::npos;
    };
    if (sign == '&' && entity_name(translation).empty()) {
      html += "&amp;";
    } else if (sign == '<' && !is_in_source(" ") && !is_in_source(">")) {
      html += "&lt;";
    } else {
      html += sign;
    }
  }
  return html;
}

}  // namespace nmt
