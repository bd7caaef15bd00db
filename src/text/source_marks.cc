#include "text/source_marks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/utf8.h"
#include "text/protected_tokens.h"

namespace nmt {

bool is_source_mark(std::string_view token) { return token == kMatchMark || std::ranges::count(kHintMarks, token) > 0; }

// As with an opening tag, the space before a term goes behind the mark, so that the term is split as it is elsewhere.
std::string with_hints(std::string_view source, std::span<const TermHint> hints) {
  std::string text;
  size_t done = 0;
  for (const auto& [begin, end, translation, replaces] : hints) {
    text += source.substr(done, begin - done);
    done = end;
    if (replaces) {
      text += translation;
      continue;
    }
    const bool moves_space = text.empty() || text.ends_with(' ');
    if (moves_space && !text.empty()) text.pop_back();
    text += fmt::format("{}{}{}{} {}{}", kHintMarks[0], moves_space ? " " : "", source.substr(begin, end - begin),
                        kHintMarks[1], translation, kHintMarks[2]);
  }
  return text.append(source.substr(done));
}

std::string match_suffix(std::string_view source, std::string_view translation) {
  std::string text(translation);
  for (const std::string_view token : bracketed_tokens_in(translation)) {
    if (source.find(token) == std::string_view::npos) text = utf8::replace_all(text, token, "");
  }
  return fmt::format("{} {}", kMatchMark, utf8::trim(text));
}

}  // namespace nmt
