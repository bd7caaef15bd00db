#include "init/text_survey.h"

#include <unicode/uscript.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>

#include "base/utf8.h"
#include "io/languages.h"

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

}  // namespace

TextSurvey survey_text(std::span<const TextPair> sample, std::string TextPair::* side) {
  std::unordered_map<char32_t, int64_t> letters;
  std::vector<double> lengths;
  for (const TextPair& pair : sample) {
    const std::u32string line = utf8::decode(pair.*side);
    for (const char32_t letter : line) ++letters[letter];
    lengths.push_back(guess_length(line));
  }
  int64_t spaced_lead = 0;
  for (const auto& [letter, count] : letters) spaced_lead += is_written_without_spaces(letter) ? -count : count;
  std::ranges::sort(lengths);
  return {.script = commonest_script(letters),
          .has_spaces = spaced_lead > 0,
          .alphabet = std::ssize(letters),
          .mean_length = std::accumulate(lengths.begin(), lengths.end(), 0.0) / static_cast<double>(lengths.size()),
          .long_length = std::llround(lengths[lengths.size() * 199 / 200])};
}

}  // namespace nmt
