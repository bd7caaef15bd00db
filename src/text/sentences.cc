#include "text/sentences.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <utility>

#include "base/nearest_name.h"
#include "base/utf8.h"
#include "text/pipeline.h"
#include "text/sentence_starts.h"

namespace nmt {
namespace {

// A stretch of the line, and the placeholders in it.
struct Stretch {
  size_t begin = 0;
  size_t end = 0;
  size_t first = 0;
  size_t last = 0;  // One past.
};

std::vector<std::string> with_markup_and_braces(std::vector<std::string> kinds) {
  return with_kinds(std::move(kinds), {"markup", "braces"});
}

// Where each sentence of `part` ends, with its spaces and closing tags. The rules see it without its pairs of tags, and
// with a word for any other placeholder.
void add_sentence_ends(std::string_view line, const Stretch& part, const std::vector<Placeholder>& found,
                       const StopRules& rules, std::vector<size_t>& ends) {
  std::string plain;
  std::vector<size_t> starts;  // For each byte of that: where a sentence that began with it would begin in the line.
  size_t waiting = part.begin;
  for (size_t at = part.begin, next = part.first; at < part.end;) {
    const Placeholder* own = next < part.last && found[next].begin == at ? &found[next++] : nullptr;
    if (own == nullptr || !own->is_paired()) plain += own != nullptr ? std::string_view("Xa") : line.substr(at, 1);
    starts.resize(plain.size(), waiting);
    at = own != nullptr ? own->end : at + 1;
    if (own == nullptr || own->token.role != NumberedToken::Role::kOpening) waiting = at;
  }
  for (const size_t start : sentence_starts(plain, rules)) ends.push_back(starts[start]);
}

std::vector<Stretch> stretches_to(const std::vector<size_t>& ends, const std::vector<Placeholder>& found) {
  std::vector<Stretch> stretches;
  for (Stretch last; const size_t end : ends) {
    last = {last.end, end, last.last, last.last};
    while (last.last < found.size() && found[last.last].begin < end) ++last.last;
    stretches.push_back(last);
  }
  return stretches;
}

// Without the spaces at its ends, and the tags there whose partners lie outside it.
Stretch core_of(const Stretch& whole, std::string_view line, const std::vector<Placeholder>& found) {
  const auto is_blank = [&](size_t begin, size_t end) { return utf8::is_blank(line.substr(begin, end - begin)); };
  const auto reaches_out = [&](size_t i) { return found[i].partner < whole.first || found[i].partner >= whole.last; };
  Stretch core = whole;
  for (size_t i = core.first, at = core.begin; i < core.last && found[i].is_paired() && is_blank(at, found[i].begin);
       at = found[i++].end) {
    if (reaches_out(i)) core = {found[i].end, core.end, i + 1, core.last};
  }
  for (size_t i = core.last, at = core.end;
       i > core.first && found[i - 1].is_paired() && is_blank(found[i - 1].end, at); at = found[--i].begin) {
    if (reaches_out(i - 1)) core = {core.begin, found[i - 1].begin, core.first, i - 1};
  }
  const std::string_view text = utf8::trim(line.substr(core.begin, core.end - core.begin));
  if (!text.empty()) core.begin = text.data() - line.data();
  core.end = core.begin + text.size();
  return core;
}

// Those of `stretches` at which no pair of tags is torn from its words. A message's syntax always divides.
std::vector<size_t> ends_outside_pairs(const std::vector<Stretch>& stretches, const std::vector<bool>& is_in_core,
                                       const std::vector<Placeholder>& found) {
  const auto is_syntax = [&](size_t i) { return i < found.size() && found[i].is_message_syntax; };
  std::vector<size_t> ends;
  size_t no_end_before = 0;
  for (const Stretch& stretch : stretches) {
    for (size_t i = stretch.first; i < stretch.last; ++i) {
      if (found[i].is_paired() && (is_in_core[i] || is_in_core[found[i].partner]))
        no_end_before = std::max(no_end_before, found[found[i].partner].end);
    }
    const bool touches_syntax = (stretch.first < stretch.last && is_syntax(stretch.first)) ||
                                (is_syntax(stretch.last) && found[stretch.last].begin == stretch.end);
    if (stretch.end >= no_end_before || touches_syntax) ends.push_back(stretch.end);
  }
  return ends;
}

// The best place for a cut in the middle half of a sentence, outside its placeholders; 0 if there is none.
size_t middle_of(std::string_view text, const std::vector<Placeholder>& found) {
  const auto rank_of = [&](size_t at) {
    const std::string_view before = text.substr(0, at);
    const auto follows = [&](std::initializer_list<std::string_view> marks) {
      return std::ranges::any_of(marks, [&](std::string_view mark) { return before.ends_with(mark); });
    };
    return follows({". ", "! ", "? ", "; ", ": ", "；"}) ? 3 : follows({", ", "，", "、"}) ? 2 : follows({" "}) ? 1 : 0;
  };
  std::tuple<bool, int, int64_t> best{false, -1, 0};
  size_t middle = 0;
  auto next = found.begin();
  for (size_t at = 0; at < text.size();) {
    const int64_t distance = std::abs(static_cast<int64_t>(at) - std::ssize(text) / 2);
    const std::tuple merit{distance <= std::ssize(text) / 4, rank_of(at), -distance};
    if (at > 0 && merit > best) std::tie(best, middle) = std::pair{merit, at};
    const bool is_placeholder = next != found.end() && next->begin == at;
    at = is_placeholder ? next++->end : utf8::boundary_from(text, at + 1);
  }
  return middle;
}

bool ends_without_space(std::string_view text) {
  return text.ends_with("。") || text.ends_with("！") || text.ends_with("？");
}

}  // namespace

const std::set<std::string, std::less<>>& block_tag_names() {
  static const std::set<std::string, std::less<>> kNames = {
      "address", "article", "aside",    "blockquote", "body",   "br",      "caption", "dd",     "details", "div",
      "dl",      "dt",      "fieldset", "figcaption", "figure", "footer",  "form",    "h1",     "h2",      "h3",
      "h4",      "h5",      "h6",       "head",       "header", "hr",      "html",    "legend", "li",      "main",
      "nav",     "ol",      "option",   "p",          "pre",    "section", "summary", "table",  "tbody",   "td",
      "tfoot",   "th",      "thead",    "title",      "tr",     "ul"};
  return kNames;
}

// A line break before a small letter only wraps a sentence, and a lone <option> or <title> there stands for a word.
bool is_block_edge(const Placeholder& each, std::string_view line) {
  const std::string_view text = each.in(line);
  const std::string_view inside = text.substr(text.starts_with("</") ? 2 : 1);
  const std::string name = ascii_lowercase(std::string(inside.substr(0, inside.find_first_of(" \t/>"))));
  if (!(text.starts_with('<') && block_tag_names().contains(name)) && text != "\\n" && text != "\\r\\n") return false;
  size_t next = line.find_first_not_of(' ', each.end);
  return each.is_paired() || next == std::string_view::npos ||
         u_islower(static_cast<UChar32>(utf8::next(line, next).value_or(U' '))) == 0;
}

int64_t longest_in_one_piece(int64_t maximum_decoding_length, int64_t longest_trained) {
  constexpr int64_t kLongSentence = 160;
  constexpr int64_t kRoomForPrefix = 256;
  return std::min(std::max({kLongSentence, maximum_decoding_length * 4 / 5, longest_familiar(longest_trained)}),
                  TextPipeline::kMostInputTokens - kRoomForPrefix);
}

std::string SplitLine::join(const std::vector<std::string>& translations) const {
  std::string line = gaps.front();
  for (size_t i = 0; i < translations.size(); ++i) {
    const std::string& gap = gaps[i + 1];
    const bool is_between = i + 1 < translations.size() && (gap.empty() || gap == " ");
    line += translations[i] + (!is_between ? gap : ends_without_space(translations[i]) ? "" : " ");
  }
  return line;
}

LineSplitter::LineSplitter(const Masker& masker, const std::vector<std::string>& protected_tokens,
                           const std::string& language)
    : masker_(with_markup_and_braces(masker.kinds()), protected_tokens), rules_(stop_rules_of(language)) {}

SplitLine LineSplitter::split(std::string_view line, bool at_sentences) const {
  const std::vector<Placeholder> found = masker_.find(line);
  SplitLine split{.has_message = std::ranges::any_of(found, &Placeholder::is_message_syntax)};
  if (!at_sentences && !split.has_message) return {{"", ""}, {std::string(line)}};

  // A divider is a stretch of its own, and has no core.
  std::vector<bool> divides(found.size());
  std::vector<size_t> ends;
  Stretch part;
  for (size_t i = 0; i <= found.size(); ++i) {
    const bool is_last = i == found.size();
    if (!is_last) divides[i] = found[i].is_message_syntax || (at_sentences && is_block_edge(found[i], line));
    if (!is_last && !divides[i]) continue;
    part = {part.begin, is_last ? line.size() : found[i].begin, part.first, i};
    if (at_sentences) add_sentence_ends(line, part, found, rules_, ends);
    ends.push_back(part.end);
    if (!is_last) part = {.begin = ends.emplace_back(found[i].end), .first = i + 1};
  }
  const auto core = [&](const Stretch& whole) {
    const bool is_divider = whole.last == whole.first + 1 && divides[whole.first] &&
                            whole.end - whole.begin == found[whole.first].in(line).size();
    return is_divider ? Stretch() : core_of(whole, line, found);
  };

  // Joining two stretches brings the tags between them into a core, which may join others.
  constexpr size_t kMostRounds = 8;  // Keeps the time linear. Then no pair is torn at all.
  for (size_t round = 1, earlier = 0; std::exchange(earlier, ends.size()) != ends.size(); ++round) {
    const std::vector<Stretch> all = stretches_to(ends, found);
    std::vector<bool> is_in_core(found.size(), round >= kMostRounds);
    for (const Stretch& stretch : all) {
      for (Stretch own = core(stretch); own.first < own.last; ++own.first) is_in_core[own.first] = true;
    }
    ends = ends_outside_pairs(all, is_in_core, found);
  }
  size_t done = 0;
  for (const Stretch& stretch : stretches_to(ends, found)) {
    const Stretch own = core(stretch);
    if (own.begin == own.end) continue;
    split.gaps.emplace_back(line.substr(done, own.begin - done));
    split.sentences.emplace_back(line.substr(own.begin, own.end - own.begin));
    done = own.end;
  }
  split.gaps.emplace_back(line.substr(done));
  return split;
}

bool LineSplitter::shorten(SplitLine& line, const std::function<bool(std::string_view)>& is_too_long) const {
  SplitLine shorter{.gaps = {line.gaps.front()}, .has_message = line.has_message};
  for (size_t i = 0; i < line.sentences.size(); ++i) {
    for (std::vector<std::string_view> waiting = {line.sentences[i]}; !waiting.empty();) {
      const std::string_view text = utf8::trim(waiting.back());
      const size_t middle = is_too_long(text) ? middle_of(text, masker_.find(text)) : 0;
      waiting.pop_back();
      if (middle > 0) {
        waiting.insert(waiting.end(), {text.substr(middle), text.substr(0, middle)});
      } else {
        shorter.sentences.emplace_back(text);
        shorter.gaps.push_back(waiting.empty() ? line.gaps[i + 1] : " ");
      }
    }
  }
  if (shorter.sentences.size() == line.sentences.size()) return false;
  line = std::move(shorter);
  return true;
}

}  // namespace nmt
