#include "text/plural_messages.h"

#include <algorithm>
#include <regex>

namespace nmt {
namespace {

constexpr size_t kLongestSyntax = 200;  // Bytes.

// The start of `text` that matches, or nothing.
std::string_view match_at_start(std::string_view text, const std::regex& pattern) {
  text = text.substr(0, kLongestSyntax);
  std::match_results<std::string_view::const_iterator> match;
  std::regex_search(text.begin(), text.end(), match, pattern, std::regex_constants::match_continuous);
  return text.substr(0, match.empty() ? 0 : match.length());
}

}  // namespace

std::vector<std::string_view> message_syntax_in(std::string_view line) {
  static const std::regex kStart(
      R"(\{\s*[\w.]+\s*,\s*(plural|select|selectordinal)\s*,\s*(offset:\s*\d+\s+)?=?[\w.-]+\s*\{)");
  static const std::regex kNextBranch(R"(\}\s*=?[\w.-]+\s*\{)");
  static const std::regex kEnd(R"(\}\s*\})");
  if (line.find("plural") == std::string_view::npos && line.find("select") == std::string_view::npos) return {};
  std::vector<std::string_view> found;
  std::vector<std::vector<std::string_view>> open;  // For each open brace: its message's syntax so far, if it has one.
  for (size_t at = line.find('{'); at != std::string_view::npos; at = line.find_first_of("{}", at)) {
    const std::string_view rest = line.substr(at);
    std::string_view syntax;
    if (rest.starts_with('{')) {
      syntax = match_at_start(rest, kStart);
      open.emplace_back(syntax.empty() ? 0 : 1, syntax);
    } else if (!open.empty()) {
      std::vector<std::string_view>& message = open.back();
      if (!message.empty()) syntax = match_at_start(rest, kNextBranch);
      if (!message.empty() && syntax.empty()) syntax = match_at_start(rest, kEnd);
      message.push_back(syntax);
      if (syntax.ends_with('}')) found.insert(found.end(), message.begin(), message.end());
      if (!syntax.ends_with('{')) open.pop_back();
    }
    at += std::max<size_t>(syntax.size(), 1);
  }
  std::ranges::sort(found, {}, &std::string_view::data);
  return found;
}

}  // namespace nmt
