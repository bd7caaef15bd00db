#include "init/text_survey.h"

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>

#include "base/utf8.h"
#include "io/languages.h"
#include "matches/match_index.h"
#include "text/masker.h"

namespace nmt {
namespace {

constexpr double kSubwordsInAWord = 1.3;
constexpr double kLettersInASubword = 4.5;
constexpr double kUnspacedLettersInASubword = 1.6;

double guess_length(std::u32string_view line) {
  const auto unspaced = static_cast<double>(std::ranges::count_if(line, is_written_without_spaces));
  return std::max(
      kSubwordsInAWord * static_cast<double>(utf8::split_on_space(line).size()),
      (static_cast<double>(line.size()) - unspaced) / kLettersInASubword + unspaced / kUnspacedLettersInASubword);
}

std::string commonest_script(const std::unordered_map<char32_t, int64_t>& letters) {
  std::map<UScriptCode, int64_t> scripts = {{USCRIPT_COMMON, 0}};
  for (const auto& [letter, count] : letters) {
    UErrorCode status = U_ZERO_ERROR;
    const UScriptCode script = uscript_getScript(static_cast<UChar32>(letter), &status);
    if (script > USCRIPT_INHERITED) scripts[script] += count;
  }
  const int64_t kana = scripts[USCRIPT_HIRAGANA] + scripts[USCRIPT_KATAKANA];
  if (10 * kana > scripts[USCRIPT_HAN]) scripts[USCRIPT_JAPANESE] = kana + scripts[USCRIPT_HAN] + 1;
  const UScriptCode script = std::ranges::max_element(scripts, {}, [](const auto& each) { return each.second; })->first;
  return script == USCRIPT_JAPANESE ? "Japanese" : uscript_getName(script);
}

// At the start of a sentence. Georgian has capitals only for whole headings.
bool may_become_capital(char32_t letter) {
  return u_totitle(static_cast<UChar32>(letter)) != static_cast<UChar32>(letter);
}

}  // namespace

TextSurvey survey_text(std::span<const TextPair> sample, std::string TextPair::* side) {
  std::unordered_map<char32_t, int64_t> letters;
  std::vector<double> lengths;
  int64_t with_capitals = 0;
  int64_t with_small_letters = 0;
  int64_t spaced_stops = 0;  // Less the others.
  for (const TextPair& pair : sample) {
    const std::u32string line = utf8::decode(pair.*side);
    for (const char32_t letter : line) ++letters[letter];
    lengths.push_back(guess_length(line));
    with_capitals += utf8::to_lower(pair.*side) != pair.*side ? 1 : 0;
    with_small_letters += std::ranges::any_of(line, may_become_capital) ? 1 : 0;
    if (line.ends_with(U'.')) spaced_stops += line.ends_with(U" .") ? 1 : -1;
  }
  int64_t spaced_lead = 0;
  for (const auto& [letter, count] : letters) spaced_lead += is_written_without_spaces(letter) ? -count : count;
  std::ranges::sort(lengths);
  return {.script = commonest_script(letters),
          .has_spaces = spaced_lead > 0,
          .alphabet = std::ssize(letters),
          .mean_length = std::accumulate(lengths.begin(), lengths.end(), 0.0) / static_cast<double>(lengths.size()),
          .long_length = std::llround(lengths[lengths.size() * 199 / 200]),
          .has_capitals = std::min(with_capitals * 10, with_small_letters * 2) > std::ssize(sample),
          .is_lowercased = with_small_letters * 2 > std::ssize(sample) && with_capitals * 100 < std::ssize(sample),
          .is_tokenized = spaced_stops * 10 > std::ssize(sample)};
}

std::pair<double, double> shares_with_matches(std::span<const TextPair> sample) {
  constexpr size_t kLinesTried = 2000;
  constexpr double kGoodMatch = 0.7;
  std::vector<MatchWords> units;
  for (const TextPair& pair : sample) units.push_back(words_to_match(pair.source));
  const MatchIndex index(units);
  const size_t tried = std::min(kLinesTried, units.size());
  std::pair<double, double> shares;
  for (size_t i = 0; i < tried; ++i) {
    const auto match = index.closest(units[i], [&](uint32_t unit) { return sample[unit].source != sample[i].source; });
    if (match) shares.first += 1 / static_cast<double>(tried);
    if (match && match->closeness >= kGoodMatch) shares.second += 1 / static_cast<double>(tried);
  }
  return shares;
}

// Inline codes count as markup.
std::vector<std::string> placeholder_kinds_in(std::span<const TextPair> sample) {
  constexpr int64_t kLinesForOneWithIt = 200;
  std::vector<std::string> kinds;
  for (const char* kind : {"markup", "printf", "braces", "urls"}) {
    std::vector<std::string> tried = kinds;  // So that a link inside a tag doesn't count.
    tried.emplace_back(kind);
    const Masker masker(tried);
    const int64_t lines = std::ranges::count_if(sample, [&](const TextPair& pair) {
      return std::ranges::any_of(masker.find(pair.source), [&](const Placeholder& each) {
        return each.pattern == tried.size() || (each.pattern == 0 && tried.back() == "markup");
      });
    });
    if (lines > 1 && lines * kLinesForOneWithIt >= std::ssize(sample)) kinds = tried;
  }
  return kinds;
}

}  // namespace nmt
