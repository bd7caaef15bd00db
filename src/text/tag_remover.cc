#include "text/tag_remover.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <ranges>

#include "base/utf8.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

std::string with_first_capital(std::string_view token) {
  std::u32string letters = utf8::decode(token);
  const auto first = std::ranges::find_if(letters, utf8::is_alphabetic);
  if (first != letters.end()) *first = static_cast<char32_t>(u_totitle(static_cast<UChar32>(*first)));
  return utf8::encode(letters);
}

std::string without_bracketed(std::string_view line) {
  std::string text;
  size_t done = 0;
  for (const std::string_view tag : bracketed_tokens_in(line)) {
    text.append(line.substr(done, tag.data() - line.data() - done)).push_back(' ');
    done = tag.data() - line.data() + tag.size();
  }
  return text.append(line.substr(done));
}

}  // namespace

TagRemover::TagRemover(Masker masker, std::span<const std::string> protected_tokens) : masker_(std::move(masker)) {
  std::ranges::copy_if(protected_tokens, std::back_inserter(listed_), [](const std::string& token) {
    return is_shaped_like_tag(token) && bracketed_tokens_in(token).empty();
  });
}

std::string TagRemover::remove(const std::string& line) const {
  std::string text;
  size_t done = 0;
  for (const Placeholder& each : masker_.find(line)) {
    text.append(line, done, each.begin - done).append(each.is_paired() ? "" : " ");
    done = each.end;
  }
  text = without_bracketed(text.append(line, done));
  for (const std::string& token : listed_) text = utf8::replace_all(text, token, " ");
  return text;
}

std::string apply_case_markup(const std::string& line) {
  if (line.find("｟mrk_") == std::string::npos) return line;
  std::string text;
  bool is_capitalized = false;
  bool is_in_capitals = false;
  for (const auto range : std::views::split(line, ' ')) {
    const std::string_view token(range.begin(), range.end());
    if (token == "｟mrk_case_modifier_C｠") {
      is_capitalized = true;
    } else if (token == "｟mrk_begin_case_region_U｠" || token == "｟mrk_end_case_region_U｠") {
      is_in_capitals = token == "｟mrk_begin_case_region_U｠";
    } else {
      text += text.empty() ? "" : " ";
      text += is_in_capitals ? utf8::to_upper(token) : is_capitalized ? with_first_capital(token) : std::string(token);
      is_capitalized = false;
    }
  }
  return text;
}

}  // namespace nmt
