#include "text/sentences.h"

#include <unicode/brkiter.h>
#include <unicode/locid.h>
#include <unicode/utext.h>

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "io/languages.h"

namespace nmt {
namespace {

// A stretch of the line, and the placeholders in it.
struct Stretch {
  size_t begin = 0;
  size_t end = 0;
  size_t first = 0;
  size_t last = 0;  // One past.
};

icu::BreakIterator& breaker_for(const std::string& language) {
  thread_local std::map<std::string, std::unique_ptr<icu::BreakIterator>> breakers;
  auto& breaker = breakers[language];
  UErrorCode status = U_ZERO_ERROR;
  const icu::Locale locale(
      (without_region(language.empty() ? "en" : language) + "@ss=standard").c_str());  // It knows "Mr.".
  if (!breaker) breaker.reset(icu::BreakIterator::createSentenceInstance(locale, status));
  if (!breaker)
    throw RunError("ICU has no rules for sentences ({}). Install its data, or turn infer.split_sentences off.",
                   u_errorName(status));
  return *breaker;
}

// Where each sentence ends, with its spaces and closing tags. ICU sees the line without its pairs of tags, and with a
// letter for any other placeholder.
std::vector<size_t> sentence_ends(std::string_view line, const std::vector<Placeholder>& found,
                                  const std::string& language) {
  std::string plain;
  std::vector<size_t> starts;  // For each byte of that: where a sentence that began with it would begin in the line.
  size_t waiting = 0;
  auto next = found.begin();
  for (size_t at = 0; at < line.size();) {
    const bool is_placeholder = next != found.end() && next->begin == at;
    const size_t end = is_placeholder ? next->end : at + 1;
    if (!is_placeholder || !next->is_paired()) {
      plain += is_placeholder ? 'X' : line[at];
      starts.push_back(waiting);
    }
    if (!is_placeholder || next->token.role != NumberedToken::Role::kOpening) waiting = end;
    next += is_placeholder ? 1 : 0;
    at = end;
  }
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUTextPointer text(utext_openUTF8(nullptr, plain.data(), std::ssize(plain), &status));
  icu::BreakIterator& breaker = breaker_for(language);
  breaker.setText(text.getAlias(), status);
  std::vector<size_t> ends;
  for (int32_t end = breaker.next(); end != icu::BreakIterator::DONE && end < std::ssize(plain); end = breaker.next())
    ends.push_back(starts[end]);
  ends.push_back(line.size());
  return ends;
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

bool ends_without_space(std::string_view text) {
  return text.ends_with("。") || text.ends_with("！") || text.ends_with("？");
}

}  // namespace

std::string SplitLine::join(const std::vector<std::string>& translations) const {
  std::string line = gaps.front();
  for (size_t i = 0; i < translations.size(); ++i) {
    const std::string& gap = gaps[i + 1];
    const bool is_between = i + 1 < translations.size() && (gap.empty() || gap == " ");
    line += translations[i] + (!is_between ? gap : ends_without_space(translations[i]) ? "" : " ");
  }
  return line;
}

SplitLine split_sentences(std::string_view line, const Masker& masker, const std::string& language) {
  const std::vector<Placeholder> found = masker.find(line);
  const std::vector<Stretch> all = stretches_to(sentence_ends(line, found, language), found);
  std::vector<bool> is_in_core(found.size());
  for (const Stretch& stretch : all) {
    const Stretch core = core_of(stretch, line, found);
    for (size_t i = core.first; i < core.last; ++i) is_in_core[i] = true;
  }
  std::vector<size_t> ends;
  size_t no_end_before = 0;
  for (const Stretch& stretch : all) {
    for (size_t i = stretch.first; i < stretch.last; ++i) {
      if (found[i].is_paired() && (is_in_core[i] || is_in_core[found[i].partner]))
        no_end_before = std::max(no_end_before, found[found[i].partner].end);
    }
    if (stretch.end >= no_end_before) ends.push_back(stretch.end);
  }
  SplitLine split;
  size_t done = 0;
  for (const Stretch& stretch : stretches_to(ends, found)) {
    const Stretch core = core_of(stretch, line, found);
    if (core.begin == core.end) continue;
    split.gaps.emplace_back(line.substr(done, core.begin - done));
    split.sentences.emplace_back(line.substr(core.begin, core.end - core.begin));
    done = core.end;
  }
  split.gaps.emplace_back(line.substr(done));
  return split;
}

}  // namespace nmt
