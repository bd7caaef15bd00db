#include "segments/checks.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <cmath>
#include <regex>
#include <span>

#include "base/utf8.h"
#include "io/languages.h"
#include "lexicon/words.h"
#include "text/masker.h"

namespace nmt {
namespace {

struct WrittenNumber {
  std::string written;
  std::vector<std::string> groups;  // Of ASCII digits, between its separators.

  // 1,000.5 and 1.000,5 are one number, and 1.5 and 15 are two.
  std::string value() const {
    std::string joined = groups.front();
    for (const std::string& group : std::span(groups).subspan(1)) joined += (group.size() == 3 ? "" : ".") + group;
    return joined;
  }
};

std::vector<WrittenNumber> numbers_written_in(std::u32string_view text) {
  const auto digit_at = [&](size_t at) { return at < text.size() ? u_digit(static_cast<UChar32>(text[at]), 10) : -1; };
  const auto is_digit = [&](size_t at) { return at < text.size() && u_isdigit(static_cast<UChar32>(text[at])) != 0; };
  const auto joins_groups = [&](size_t at) {
    if (!is_digit(at + 1)) return false;
    const bool has_three = is_digit(at + 2) && is_digit(at + 3) && !is_digit(at + 4);
    return std::u32string_view(U".,:'’٫٬").find(text[at]) != std::u32string_view::npos ||
           (has_three && utf8::is_space(text[at]));
  };
  std::vector<WrittenNumber> numbers;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!is_digit(at)) continue;
    const size_t start = at;
    std::vector<std::string> groups(1);
    for (; is_digit(at) || joins_groups(at); ++at)
      is_digit(at) ? groups.back().push_back(static_cast<char>('0' + digit_at(at))) : void(groups.emplace_back());
    numbers.push_back({utf8::encode(text.substr(start, at - start)), std::move(groups)});
  }
  return numbers;
}

// A date or a list may be punctuated otherwise, so a number is also there if each of its groups is.
bool has_number(const std::vector<WrittenNumber>& numbers, const WrittenNumber& wanted) {
  const auto without_zeros = [](std::string_view digits) {
    return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
  };
  const auto has_group = [&](const std::string& group) {
    return std::ranges::any_of(numbers, [&](const WrittenNumber& each) {
      const bool is_cut_otherwise = each.groups.size() != wanted.groups.size();
      if (each.groups.size() == 1 && wanted.groups.size() == 1)
        return without_zeros(each.groups[0]) == without_zeros(group);
      return is_cut_otherwise && std::max(each.groups.size(), wanted.groups.size()) > 2 &&
             std::ranges::count(each.groups, without_zeros(group), without_zeros) > 0;
    });
  };
  return std::ranges::count(numbers, wanted.value(), &WrittenNumber::value) > 0 ||
         std::ranges::all_of(wanted.groups, has_group);
}

// "Three" may become 3, so a number that only the translation has counts from three digits on.
void check_numbers(std::u32string_view source, std::u32string_view translation, std::vector<Check>& checks) {
  const std::vector<WrittenNumber> given = numbers_written_in(source);
  const std::vector<WrittenNumber> written = numbers_written_in(translation);
  for (const WrittenNumber& number : given) {
    if (!has_number(written, number)) checks.push_back({Check::Kind::kNumber, number.written});
  }
  if (!checks.empty()) return;
  for (const WrittenNumber& number : written) {
    if (number.value().size() > 2 && !has_number(given, number))
      checks.push_back({Check::Kind::kNumber, number.written});
  }
}

struct Repeat {
  size_t times = 0;  // Of a unit, right after itself.
  std::u32string_view unit;
};

// The run that covers the most letters. It works on letters, since a model also loops inside a word.
Repeat longest_repeat(std::u32string_view text) {
  constexpr size_t kLongestUnit = 80;
  constexpr size_t kLeastLettersRepeated = 6;
  const auto is_spaced_letter = [&](size_t at) { return at < text.size() && utf8::is_alphabetic(text[at]); };
  Repeat longest;
  for (size_t period = 1; period <= std::min(kLongestUnit, text.size() / 2); ++period) {
    for (size_t at = period, same = 0; at < text.size(); ++at) {
      same = text[at] == text[at - period] ? same + 1 : 0;
      const size_t times = same / period;
      if (times * period < kLeastLettersRepeated || times * period <= longest.times * longest.unit.size()) continue;
      const std::u32string_view unit = text.substr(at + 1 - period, period);
      // Said twice, a word is a fault, but the letters of "oberen linken link" are chance.
      const bool is_whole_words = !is_spaced_letter(at) && !is_spaced_letter(at - 2 * period);
      const bool may_count = times > 1 || is_whole_words || is_written_without_spaces(text[at]);
      if (may_count && std::ranges::any_of(unit, utf8::is_alphabetic)) longest = {times, unit};
    }
  }
  return longest;
}

std::vector<uint32_t> keys_of_words(std::u32string_view text) {
  std::vector<uint32_t> keys;
  for (const WordSpan& word : words_outside_tokens(text)) {
    if (word.kind != WordKind::kNumber) keys.push_back(key_of_word(word.in(text)));
  }
  return keys;
}

// A name or a formula is rightly copied, so there must be a few ordinary words.
bool is_untranslated_copy(std::u32string_view source, std::u32string_view translation) {
  constexpr int64_t kFewestWords = 3;
  const auto is_ordinary = [&](const WordSpan& word) {
    const bool stands_alone = word.begin == 0 || utf8::is_space(source[word.begin - 1]);
    return word.kind == WordKind::kUncased ||
           (word.kind == WordKind::kLowercase && stands_alone && word.end > word.begin + 1);
  };
  return std::ranges::count_if(words_outside_tokens(source), is_ordinary) >= kFewestWords &&
         keys_of_words(source) == keys_of_words(translation);
}

// In letters of an alphabet, so that scripts compare.
double spoken_length(std::u32string_view text) {
  double length = 0;
  for (const char32_t letter : text) {
    const auto width = u_getIntPropertyValue(static_cast<UChar32>(letter), UCHAR_EAST_ASIAN_WIDTH);
    if (!utf8::is_space(letter)) length += width == U_EA_WIDE ? 2.5 : 1;
  }
  return length;
}

// Short texts vary more.
bool is_far_shorter(std::u32string_view source, std::u32string_view translation) {
  constexpr double kLeastShare = 0.65;
  constexpr double kSlack = 8;
  return spoken_length(translation) < kLeastShare * spoken_length(source) - kSlack ||
         (spoken_length(translation) == 0 && spoken_length(source) > 0);
}

// A translation that changes the order of printf's arguments writes %2$s for %s.
std::string without_argument_numbers(const std::string& text) {
  static const std::regex kNumbered(R"(%[0-9]{1,3}\$)");
  return text.find('$') == std::string::npos ? text : std::regex_replace(text, kNumbered, "%");
}

}  // namespace

std::vector<Check> check_translation(const std::string& source, const std::string& translation) {
  const std::u32string given = utf8::decode(source) + U' ';  // So that a last word repeats like any other.
  const std::u32string written = utf8::decode(translation) + U' ';
  std::vector<Check> checks;
  check_numbers(given, written, checks);
  if (const Repeat repeat = longest_repeat(written); repeat.times > longest_repeat(given).times)
    checks.push_back({Check::Kind::kRepetition, std::string(utf8::trim(utf8::encode(repeat.unit)))});
  if (is_untranslated_copy(given, written)) checks.push_back({Check::Kind::kCopy});
  if (is_far_shorter(given, written)) checks.push_back({Check::Kind::kOmission});
  return checks;
}

// By the byte, a wrong word of one token counts as much as it weighs in the text. A model is sure of a loop, a copy or
// an early end, so the checks have to lower those.
double confidence_of(const Likelihood& likelihood, size_t bytes, size_t tags, const std::vector<Check>& checks) {
  constexpr double kBytesOfAWord = 5;
  constexpr double kFactorOfAFailedCheck = 0.8;
  const double words = static_cast<double>(bytes + 1) / kBytesOfAWord + static_cast<double>(tags);
  const double logarithm = likelihood.log_probability / words + likelihood.agreement - 1;
  return std::sqrt(std::exp(logarithm) * likelihood.mean_probability) * (checks.empty() ? 1 : kFactorOfAFailedCheck);
}

const Masker& variables_and_markup() {
  static const Masker kAll({"markup", "printf", "braces", "%%"});
  return kAll;
}

// An entity may rightly become its letter, and a tag's attributes may be translated.
std::optional<Check> check_variables(const std::string& source, const std::string& translation,
                                     const Masker& variables) {
  if (source.find_first_of("%{<") == std::string::npos) return std::nullopt;
  const std::string unnumbered = without_argument_numbers(translation);
  for (const Placeholder& each : variables.find(source)) {
    std::string_view text = each.in(source);
    if (text.starts_with('<')) text = text.substr(0, text.find(' '));
    if (!text.starts_with('&') && !each.is_message_syntax && translation.find(text) == std::string::npos &&
        unnumbered.find(text) == std::string::npos)
      return Check{Check::Kind::kVariable, std::string(each.in(source))};
  }
  return std::nullopt;
}

}  // namespace nmt
