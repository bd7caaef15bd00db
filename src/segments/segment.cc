#include "segments/segment.h"

#include <algorithm>

#include "base/utf8.h"
#include "segments/message_format.h"
#include "text/sentences.h"

namespace nmt {
namespace {

constexpr const char* kSpaces = " \t\r\n";

void append_marked(const MarkedText& more, MarkedText& to) {
  for (const InlineCode& code : more.codes) to.codes.emplace_back(code).place += to.text.size();
  to.text += more.text;
}

// With the codes at both of its ends.
MarkedText slice_of(const MarkedText& whole, size_t begin, size_t end) {
  MarkedText slice{.text = whole.text.substr(begin, end - begin)};
  for (auto code = std::ranges::lower_bound(whole.codes, begin, {}, &InlineCode::place);
       code != whole.codes.end() && code->place <= end; ++code)
    slice.codes.emplace_back(*code).place -= begin;
  return slice;
}

MarkedText with_variables_as_text(const MarkedText& coded) {
  MarkedText result;
  size_t done = 0;
  for (const InlineCode& code : coded.codes) {
    result.text.append(coded.text, done, code.place - done);
    done = code.place;
    code.type == kVariableCode ? void(result.text += code.native) : result.add_code(code);
  }
  result.text.append(coded.text, done);
  return result;
}

// A long line that ends in the middle of a sentence.
bool is_wrap(std::string_view text, size_t line_start, size_t at) {
  constexpr size_t kShortestWrappedLine = 40;
  const auto is_small = [&](size_t place) { return place < text.size() && text[place] >= 'a' && text[place] <= 'z'; };
  return text[at] == '\n' && at - line_start >= kShortestWrappedLine && is_small(at + 1) &&
         (is_small(at - 1) || text[at - 1] == ',');
}

void wrap_at(size_t width, std::string& text) {
  for (size_t start = 0; width > 0 && text.size() - start > width;) {
    size_t space = text.rfind(' ', start + width);
    if (space == std::string::npos || space <= start) space = text.find(' ', start + width);
    if (space == std::string::npos || space + 1 == text.size()) return;
    text[space] = '\n';
    start = space + 1;
  }
}

// Without the spaces at its ends, as far as no code stands outside them. It is not blank.
std::pair<size_t, size_t> core_of(const MarkedText& source) {
  const size_t begin = source.text.find_first_not_of(kSpaces);
  const size_t end = source.text.find_last_not_of(kSpaces) + 1;
  if (source.codes.empty()) return {begin, end};
  return {std::min(begin, source.codes.front().place), std::max(end, source.codes.back().place)};
}

// A model without placeholders gets numbers for codes, but no unit of a memory has those.
std::optional<CodedLine> line_in_memory(const MarkedText& source, const SegmentRules& rules, bool keeps_order) {
  using enum CodedLine::StandIns;
  if (!rules.is_in_memory) return std::nullopt;
  if (CodedLine line(source, kPlaceholders, keeps_order); rules.is_in_memory(line.lines().front())) return line;
  // A model with placeholders puts codes into a match better than a guess does.
  const auto is_inside = [&](const InlineCode& code) { return code.place > 0 && code.place < source.text.size(); };
  if ((rules.model_keeps_codes && std::ranges::any_of(source.codes, is_inside)) || source.codes.empty() ||
      source.text.find_first_of("\t\r\n") != std::string::npos)
    return std::nullopt;
  if (CodedLine line(source, kOnlyForVariables, keeps_order); rules.is_in_memory(line.lines().front())) return line;
  return std::nullopt;
}

CodedLine line_to_translate(const MarkedText& source, const SegmentRules& rules, bool keeps_order) {
  using enum CodedLine::StandIns;
  if (!source.codes.empty()) {
    if (auto line = line_in_memory(with_variables_as_text(source), rules, keeps_order)) return std::move(*line);
    if (auto line = line_in_memory(source, rules, keeps_order)) return std::move(*line);
  }
  return {source, rules.model_keeps_codes ? kPlaceholders : kNumbers, keeps_order};
}

}  // namespace

std::string written_out(const MarkedText& text, const std::function<std::string(std::string_view)>& escape) {
  std::string written;
  size_t done = 0;
  const auto add_text_to = [&](size_t end) {
    written += escape(std::string_view(text.text).substr(done, end - done));
    done = end;
  };
  for (const InlineCode& code : text.codes) {
    add_text_to(code.place);
    written += code.native;
  }
  add_text_to(text.text.size());
  return written;
}

// The syntax of plural messages stays, since the translator cuts a line at it.
MarkedText with_variables_as_codes(const MarkedText& source, const Masker& masker) {
  const std::vector<Placeholder> found = masker.find(source.text);
  if (found.size() + source.codes.size() > CodedLine::kMostCodes) return source;
  MarkedText result;
  size_t done = 0;
  auto code = source.codes.begin();
  const auto copy_to = [&](size_t end) {
    for (; code != source.codes.end() && code->place <= end; ++code) {
      result.text.append(source.text, done, code->place - done);
      done = code->place;
      result.add_code(*code);
    }
    result.text.append(source.text, done, end - done);
    done = end;
  };
  for (size_t i = 0; i < found.size(); ++i) {
    const Placeholder& each = found[i];
    copy_to(each.begin);
    const bool holds_a_code = code != source.codes.end() && code->place < each.end;
    if (holds_a_code || each.is_message_syntax || each.in(source.text) == "#") continue;
    using enum InlineCode::Kind;
    result.add_code({.kind = !each.is_paired()  ? kAlone
                             : each.partner > i ? kOpening
                                                : kClosing,
                     .pairing = kVariableCode + std::to_string(each.is_paired() ? std::min(i, each.partner) : i),
                     .type = kVariableCode,
                     .native = std::string(each.in(source.text))});
    done = each.end;
  }
  copy_to(source.text.size());
  return result;
}

// A block's tag that became a code would no longer part the sentences.
Segment::Segment(const MarkedText& source, const SegmentRules& rules, bool keeps_order) {
  if (take_whole_from_memory(source, rules, keeps_order)) return;
  size_t start = 0;
  for (const Placeholder& each : rules.variables.find(source.text)) {
    const auto code = std::ranges::upper_bound(source.codes, each.begin, {}, &InlineCode::place);
    const bool holds_a_code = code != source.codes.end() && code->place < each.end;
    if (holds_a_code || source.text[each.begin] != '<' || !is_block_edge(each, source.text)) continue;
    add_block(slice_of(source, start, each.begin), rules, keeps_order);
    parts_.back().kept.text += each.in(source.text);
    start = each.end;
  }
  add_block(slice_of(source, start, source.text.size()), rules, keeps_order);
}

void Segment::add_block(const MarkedText& source, const SegmentRules& rules, bool keeps_order) {
  MarkedText whole = with_variables_as_codes(source, rules.variables);
  keeps_order = keeps_order || (rules.is_message && has_unnumbered_directives(whole));
  std::string& text = whole.text;
  const auto has_code_in = [&](size_t at) {
    const auto code = std::ranges::upper_bound(whole.codes, at, {}, &InlineCode::place);
    return code != whole.codes.end() && code->place < at + 3;
  };
  size_t start = 0;
  size_t line_start = 0;
  size_t width = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (rules.is_message && is_wrap(text, line_start, at)) {
      width = std::max(width, at - std::exchange(line_start, at + 1));
      text[at] = ' ';
    } else if (text[at] == '\n' || text[at] == '\r' || text[at] == '\t' ||
               (rules.is_message && text.compare(at, 3, "   ") == 0 && !has_code_in(at))) {
      add_part(slice_of(whole, start, at), std::exchange(width, 0), rules, keeps_order);
      parts_.back().kept.text += text[at];
      start = line_start = at + 1;
    }
  }
  add_part(slice_of(whole, start, text.size()), width, rules, keeps_order);
}

// With its variables as they are written, since the memory's translation may number or translate them.
bool Segment::take_whole_from_memory(const MarkedText& source, const SegmentRules& rules, bool keeps_order) {
  constexpr size_t kLongestUnit = 8 << 10;
  if (source.text.size() > kLongestUnit || source.text.find_first_not_of(kSpaces) == std::string::npos) return false;
  const auto [begin, end] = core_of(source);
  keeps_order = keeps_order || (rules.is_message && has_unnumbered_directives(source));
  std::optional<CodedLine> line = line_in_memory(slice_of(source, begin, end), rules, keeps_order);
  if (line) add_line(std::move(*line), source.text.substr(0, begin), source.text.substr(end));
  return is_whole_in_memory_ = line.has_value();
}

void Segment::add_line(CodedLine line, std::string_view before, std::string_view after) {
  own_lines_.push_back(lines_.size());
  lines_.insert(lines_.end(), line.lines().begin(), line.lines().end());
  parts_.back().kept.text += before;
  parts_.back().line = std::move(line);
  parts_.push_back({{.text = std::string(after)}});
}

void Segment::add_part(const MarkedText& source, size_t width, const SegmentRules& rules, bool keeps_order) {
  const bool is_plain = source.codes.empty() && !rules.is_message;
  if (is_plain ? utf8::is_blank(source.text) : !utf8::has_letters(source.text))
    return append_marked(source, parts_.back().kept);
  const auto [begin, end] = core_of(source);
  parts_.back().width = width;
  add_line(line_to_translate(slice_of(source, begin, end), rules, keeps_order), source.text.substr(0, begin),
           source.text.substr(end));
}

Filling Segment::fill(std::span<const LineAnswer> answers, size_t rank) const {
  Filling whole;
  for (const auto& [kept, line, width] : parts_) {
    append_marked(kept, whole.text);
    if (!line) continue;
    MarkedText translated = line->restore(answers.first(line->lines().size()), rank, whole.assessment);
    answers = answers.subspan(line->lines().size());
    wrap_at(width, translated.text);
    append_marked(translated, whole.text);
  }
  whole.text = with_variables_as_text(whole.text);
  return whole;
}

}  // namespace nmt
