#include "segments/message_format.h"

#include <algorithm>

#include "base/utf8.h"
#include "text/placeholder_kinds.h"

namespace nmt {

const MessageFormat& MessageFormat::named_in(std::string_view flags) {
  static const MessageFormat kText;
  static const MessageFormat kPrintf(
      R"(%%|%(?:\([^()]{1,60}\)|<(?!PRI)\w{1,60}>|[0-9]{1,3}\$)?[-+ #0'I]{0,6}[0-9*$]{0,6}(?:\.[0-9*$]{0,6})?(?:<PRI\w{1,20}>|\{\w{1,60}\}|q?\+?(?:hh|ll|[hlLjztw](?=[diouxXeEfgGcsn]))?[A-Za-z@])|%[<>])",
      "%");
  static const MessageFormat kBoost(R"(%%|%[0-9]{1,3}%|%\|[^|]{1,20}\||%[-+ #0-9$.]{0,12}[A-Za-z])", "%");
  static const MessageFormat kJava(R"(''|'[{}][^']{0,80}'|\{[0-9](?:[^{}]|\{[^{}]{0,80}\}){0,300}\})", "'");
  static const MessageFormat kBraces(R"(\{\{|\}\}|\{(?:[^{}]|\{[^{}]{0,40}\}){0,80}\})", "{}");
  static const MessageFormat kLisp(R"(~~|~[-0-9,:@vV#]{0,12}\S)", "~");
  static const std::vector<std::pair<std::string_view, const MessageFormat*>> kByNames = {
      {" c objc python php perl awk tcl lua ruby javascript java-printf gcc-internal gfc-internal elisp librep go ",
       &kPrintf},
      {" boost ", &kBoost},
      {" java ", &kJava},
      {" python-brace csharp c++ rust ", &kBraces},
      {" lisp scheme ", &kLisp}};
  constexpr std::string_view kEnding = "-format";
  for (size_t end = flags.find(kEnding); end != std::string_view::npos; end = flags.find(kEnding, end + 1)) {
    const size_t start = flags.find_last_of(", \t", end) + 1;
    for (const auto& [names, format] : kByNames) {
      if (names.find(" " + std::string(flags.substr(start, end - start)) + " ") != std::string_view::npos)
        return *format;
    }
  }
  return kText;
}

MarkedText MessageFormat::read(const std::string& message) const {
  const std::vector<Placeholder> found = directives_.find(message);
  MarkedText marked;
  size_t done = 0;
  for (const Placeholder& each : found) {
    const std::string_view text = each.in(message);
    marked.text.append(message, done, each.begin - done);
    done = each.end;
    if (text.size() == 2 && text[0] == text[1] && doubled_.find(text[0]) != std::string::npos) {
      marked.text += text[0];
    } else {
      marked.add_code({.type = kDirectiveCode, .native = std::string(text)});
    }
  }
  marked.text.append(message, done);
  return marked;
}

std::string MessageFormat::write(const MarkedText& translation, const MarkedText& source) const {
  return written_out(translation, [&](std::string_view text) {
    std::string escaped(text);
    for (const char sign : doubled_) {
      const std::string once(1, sign);
      const std::string twice(2, sign);
      if (source.text.find(twice) == std::string::npos) escaped = utf8::replace_all(escaped, twice, once);
      escaped = utf8::replace_all(escaped, once, twice);
    }
    return escaped;
  });
}

// printf's are taken in any case, so that their order can be kept. The last pattern is for shells, Xcode and Laravel.
Masker variables_of_messages(const Masker& of_model) {
  std::vector<std::string> kinds = with_usual_kinds({});
  std::erase_if(kinds, [&](const std::string& kind) {
    return kind != "printf" && std::ranges::count(of_model.kinds(), kind) > 0;
  });
  kinds.emplace_back(
      R"(%%|\$\([A-Za-z_][A-Za-z0-9_]{0,60}\)|\$[A-Za-z_][A-Za-z0-9_]{0,60}|(?<![^ ("']):[a-z][a-z_]{1,60})");
  return Masker(kinds);
}

bool has_unnumbered_directives(const MarkedText& message) {
  const auto is_unnumbered = [](const InlineCode& code) {
    const std::string& text = code.native;
    if (text.size() < 2 || text.ends_with('%') || text.find_first_of("$(") != std::string::npos) return false;
    const bool is_qts = text.find_first_not_of("%L0123456789") == std::string::npos;
    return text == "{}" || text.starts_with("{:") || text[0] == '~' || (text[0] == '%' && !is_qts && text[1] != '{');
  };
  return std::ranges::count_if(message.codes, is_unnumbered) > 1;
}

}  // namespace nmt
