#include "io/inline_codes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <regex>

#include "io/one_line.h"

namespace nmt {
namespace {

using CodeKind = InlineCode::Kind;
using CodeNumbers = std::vector<int>;  // For each code; 0 until it has one.

// For each closing code, the index of its opening one. Any other code, and one that was opened in an earlier segment,
// stands for itself.
std::vector<size_t> leaders_of(const std::vector<InlineCode>& codes) {
  std::vector<size_t> leaders = partners_of(codes);
  for (size_t i = 0; i < leaders.size(); ++i) leaders[i] = std::min(i, leaders[i]);
  return leaders;
}

// Gives the codes that have none the next numbers, and each closing code that of its opening one.
void number_the_rest(const std::vector<InlineCode>& codes, CodeNumbers& numbers, int& highest) {
  const std::vector<size_t> leaders = leaders_of(codes);
  for (size_t i = 0; i < codes.size(); ++i) {
    if (numbers[leaders[i]] == 0) numbers[leaders[i]] = ++highest;
    numbers[i] = numbers[leaders[i]];
  }
}

// A translation may reorder its codes. They are recognised by their id, or else their markup, or else their order.
CodeNumbers numbers_from_source(const std::vector<InlineCode>& source, CodeNumbers unused,
                                const std::vector<InlineCode>& target) {
  CodeNumbers numbers(target.size());
  const std::vector<size_t> source_leaders = leaders_of(source);
  const std::vector<size_t> target_leaders = leaders_of(target);
  const auto match_by = [&](std::string InlineCode::* trait) {
    const auto key_of = [&](const InlineCode& code) {
      return std::pair(code.kind, trait != nullptr ? std::string_view(code.*trait) : std::string_view());
    };
    std::map<std::pair<CodeKind, std::string_view>, std::vector<size_t>> alike;  // With the first at the back.
    for (size_t j = source.size(); j-- > 0;) {
      const bool lacks_id = trait == &InlineCode::match && source[j].match.empty();
      if (unused[j] != 0 && source_leaders[j] == j && !lacks_id) alike[key_of(source[j])].push_back(j);
    }
    for (size_t i = 0; i < target.size(); ++i) {
      std::vector<size_t>& candidates = alike[key_of(target[i])];
      if (numbers[i] != 0 || target_leaders[i] != i || candidates.empty()) continue;
      std::swap(numbers[i], unused[candidates.back()]);
      candidates.pop_back();
    }
  };
  match_by(&InlineCode::match);
  match_by(&InlineCode::native);
  match_by(nullptr);
  return numbers;
}

std::string without_codes(const MarkedText& segment) {
  std::string text;
  size_t done = 0;
  for (const InlineCode& code : segment.codes) {
    if (!is_break(code)) continue;
    text.append(segment.text, done, code.place - done).push_back('\n');
    done = code.place;
  }
  return text.append(segment.text, done);
}

std::string with_placeholders(const MarkedText& segment, const CodeNumbers& numbers) {
  std::string text;
  size_t done = 0;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const InlineCode& code = segment.codes[i];
    text.append(segment.text, done, code.place - done);
    text += fmt::format("｟{}{}{}｠", code.kind == CodeKind::kClosing ? "/" : "", numbers[i],
                        code.kind == CodeKind::kAlone ? "/" : "");
    done = code.place;
  }
  return text.append(segment.text, done);
}

}  // namespace

std::vector<size_t> partners_of(const std::vector<InlineCode>& codes) {
  std::vector<size_t> partners;
  std::map<std::string_view, std::vector<size_t>> open;
  for (size_t i = 0; i < codes.size(); ++i) {
    std::vector<size_t>& waiting = open[codes[i].pairing];
    partners.push_back(i);
    if (codes[i].kind == CodeKind::kOpening) waiting.push_back(i);
    if (codes[i].kind != CodeKind::kClosing || waiting.empty()) continue;
    std::swap(partners[i], partners[waiting.back()]);
    waiting.pop_back();
  }
  return partners;
}

// The types of TMX and XLIFF for one, and the markup of HTML, Word, OpenDocument, RTF and program strings. memoQ wraps
// markup in tags of its own.
bool is_break(const InlineCode& code) {
  static const std::regex kTypes("(x-|x-html-|xlf:)?(lb|cb|pb|br|tab|linebreak|line-break)", std::regex::icase);
  static const std::regex kMarkup(
      R"((<mq:rxt displaytext=")?((<|&lt;)(\w+:)?(br|cr|tab|lb|line-?break)\b|\\(line|par|tab|[nrt])\b).*|)"
      R"(\{\\(line|par|tab)\b.*|&(#10|#xa);|<mq:ch val="( |&#(9|10|13|x9|xa|xd);)+".*)",
      std::regex::icase);
  constexpr size_t kLongestStart = 40;
  const std::string native = on_one_line(code.native).substr(0, kLongestStart);
  return (native.empty() && !code.native.empty()) || std::regex_match(code.type.substr(0, kLongestStart), kTypes) ||
         std::regex_match(native, kMarkup);
}

TextPair as_text(const MarkedText& source, const MarkedText& target, bool placeholders) {
  if (!placeholders) return {without_codes(source), without_codes(target)};
  int highest = 0;
  CodeNumbers source_numbers(source.codes.size());
  number_the_rest(source.codes, source_numbers, highest);
  CodeNumbers target_numbers = numbers_from_source(source.codes, source_numbers, target.codes);
  number_the_rest(target.codes, target_numbers, highest);
  return {with_placeholders(source, source_numbers), with_placeholders(target, target_numbers)};
}

}  // namespace nmt
