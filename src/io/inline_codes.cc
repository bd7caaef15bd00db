#include "io/inline_codes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <regex>

#include "io/columns.h"

namespace nmt {
namespace {

using CodeKind = InlineCode::Kind;
using CodeNumbers = std::vector<int>;  // For each code; 0 until it has one.

// Gives the codes that have none the next numbers, and each closing code that of its opening one.
void number_the_rest(const std::vector<InlineCode>& codes, CodeNumbers& numbers, int& highest) {
  std::map<std::string, CodeNumbers> open;
  for (size_t i = 0; i < codes.size(); ++i) {
    CodeNumbers& waiting = open[codes[i].pairing];
    if (codes[i].kind == CodeKind::kClosing && !waiting.empty()) {
      numbers[i] = waiting.back();
      waiting.pop_back();
    }
    if (numbers[i] == 0) numbers[i] = ++highest;
    if (codes[i].kind == CodeKind::kOpening) waiting.push_back(numbers[i]);
  }
}

// A translation may reorder its codes. They are recognised by their attribute x, or else their markup, or else their
// order.
CodeNumbers numbers_from_source(const std::vector<InlineCode>& source, CodeNumbers unused,
                                const std::vector<InlineCode>& target) {
  CodeNumbers numbers(target.size());
  const auto match_by = [&](const auto& are_alike) {
    for (size_t i = 0; i < target.size(); ++i) {
      for (size_t j = 0; j < source.size() && numbers[i] == 0 && target[i].kind != CodeKind::kClosing; ++j) {
        if (source[j].kind == target[i].kind && are_alike(source[j], target[i])) std::swap(numbers[i], unused[j]);
      }
    }
  };
  match_by([](const InlineCode& a, const InlineCode& b) { return !a.match.empty() && a.match == b.match; });
  match_by([](const InlineCode& a, const InlineCode& b) { return a.native == b.native; });
  match_by([](const InlineCode&, const InlineCode&) { return true; });
  return numbers;
}

// TMX's own types for one, and the markup of HTML, Word, OpenDocument, RTF and program strings.
bool is_break(const InlineCode& code) {
  static const std::regex kTypes("(x-)?(lb|cb|pb|br|tab|linebreak|line-break)", std::regex::icase);
  static const std::regex kMarkup(
      R"(<(\w+:)?(br|cr|tab|lb|line-?break)\b.*|\\(line|par|tab|[nrt])\b.*|\{\\(line|par|tab)\b.*|&(#10|#xa);)",
      std::regex::icase);
  constexpr size_t kLongestStart = 40;
  const std::string native = on_one_line(code.native).substr(0, kLongestStart);
  return (native.empty() && !code.native.empty()) || std::regex_match(code.type.substr(0, kLongestStart), kTypes) ||
         std::regex_match(native, kMarkup);
}

std::string without_codes(const TmxSegment& segment) {
  std::string text;
  size_t done = 0;
  for (const InlineCode& code : segment.codes) {
    if (!is_break(code)) continue;
    text.append(segment.text, done, code.place - done).push_back('\n');
    done = code.place;
  }
  return on_one_line(text.append(segment.text, done));
}

std::string with_placeholders(const TmxSegment& segment, const CodeNumbers& numbers) {
  std::string text;
  size_t done = 0;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const InlineCode& code = segment.codes[i];
    text.append(segment.text, done, code.place - done);
    text += fmt::format("｟{}{}{}｠", code.kind == CodeKind::kClosing ? "/" : "", numbers[i],
                        code.kind == CodeKind::kAlone ? "/" : "");
    done = code.place;
  }
  return on_one_line(text.append(segment.text, done));
}

}  // namespace

std::pair<std::string, std::string> as_lines(const TmxSegment& source, const TmxSegment& target, bool placeholders) {
  if (!placeholders) return {without_codes(source), without_codes(target)};
  int highest = 0;
  CodeNumbers source_numbers(source.codes.size());
  number_the_rest(source.codes, source_numbers, highest);
  CodeNumbers target_numbers = numbers_from_source(source.codes, source_numbers, target.codes);
  number_the_rest(target.codes, target_numbers, highest);
  return {with_placeholders(source, source_numbers), with_placeholders(target, target_numbers)};
}

}  // namespace nmt
