#include "segments/html_code.h"

#include <algorithm>

#include "base/nearest_name.h"
#include "segments/coded_line.h"
#include "segments/html_text.h"

namespace nmt {
namespace {

bool has_tag_at(std::string_view html, size_t at, std::string_view start) {
  const std::string_view rest = html.substr(at);
  return rest.size() > start.size() && rest.starts_with(start) &&
         std::string_view(" \t\r\n>").find(rest[start.size()]) != std::string_view::npos;
}

bool is_not_for_translation(std::string_view name, std::string_view tag) {
  const auto has = [&](std::string_view mark) { return tag.find(mark) != std::string_view::npos; };
  return name == "script" || name == "style" || name == "code" || has("translate=\"no\"") || has("translate='no'") ||
         has("translate=no") || has("notranslate");
}

// After its end tag. Nothing for one that has none, such as an image.
std::optional<size_t> end_of_element(std::string_view html, size_t start, const std::string& name) {
  int depth = 0;
  for (size_t at = start; at != std::string_view::npos; at = html.find('<', at + 1)) {
    if (has_tag_at(html, at, "<" + name) && (depth == 0 || name != "script")) ++depth;
    if (has_tag_at(html, at, "</" + name) && --depth == 0) return std::min(html.find('>', at), html.size() - 1) + 1;
  }
  return std::nullopt;
}

}  // namespace

MarkedText with_program_text_as_codes(const std::string& html) {
  constexpr int kMostWithoutEnd = 20;  // Each is a search to the text's end.
  const std::string folded = ascii_lowercase(html);
  MarkedText marked;
  size_t done = 0;
  int without_end = 0;
  for (size_t at = html.find('<');
       at != std::string::npos && without_end < kMostWithoutEnd && marked.codes.size() < CodedLine::kMostCodes;
       at = html.find('<', std::max(at + 1, done))) {
    const std::string_view tag = std::string_view(folded).substr(at, folded.find_first_of("<>", at + 1) - at);
    const std::string name(tag.substr(1, tag.find_first_of(" \t\r\n") - 1));
    if (!is_not_for_translation(name, tag)) continue;
    const std::optional<size_t> end = end_of_element(folded, at, name);
    without_end += end ? 0 : 1;
    if (!end) continue;
    marked.text += with_letters_for_entities(std::string_view(html).substr(done, at - done));
    marked.add_code({.type = kVariableCode, .native = html.substr(at, *end - at)});
    done = *end;
  }
  marked.text += with_letters_for_entities(std::string_view(html).substr(done));
  return marked;
}

}  // namespace nmt
