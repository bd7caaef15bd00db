#include "text/sentence_starts.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <regex>

#include "base/utf8.h"

namespace nmt {
namespace {

constexpr std::u32string_view kSpacedStops = U".!?…‼⁉؟۔։";
constexpr std::u32string_view kUnspacedStops = U"。！？｡।॥።፧။។";  // These end a sentence without a space, too.
constexpr std::u32string_view kQuotes = U"\"'«»‹›‘’‚“”„";         // Each opens in one language and closes in another.
constexpr std::u32string_view kClosingBrackets = U")]）」』】》";
constexpr std::u32string_view kOpeningSigns = U"([（「『【《¿¡-–— \u00A0\u202F";
constexpr std::u32string_view kBreakingSpaces = U" \t\u3000";
constexpr size_t kLongestAbbreviation = 16;
constexpr size_t kLongestBeforeANumber = 4;  // As in "Fig. 3", "No. 10" and "Sept. 11".

bool is_among(std::u32string_view set, char32_t letter) { return set.find(letter) != std::u32string_view::npos; }
bool is_stop(char32_t letter) { return is_among(kSpacedStops, letter) || is_among(kUnspacedStops, letter); }
bool is_word_letter(char32_t letter) { return (U_GET_GC_MASK(letter) & (U_GC_L_MASK | U_GC_M_MASK)) != 0; }
bool is_small(char32_t letter) { return u_islower(static_cast<UChar32>(letter)) != 0; }
bool is_cased(char32_t letter) { return is_small(letter) || u_isupper(static_cast<UChar32>(letter)) != 0; }
bool is_ascii_digit(char32_t letter) { return letter >= U'0' && letter <= U'9'; }

// Final punctuation, with what stands around it.
struct Stop {
  std::u32string_view before;   // From the start of the sentence.
  std::u32string_view marks;    // Such as "." or "?!".
  std::u32string_view closers;  // Quotation marks and brackets.
  std::u32string_view spaces;
  std::u32string_view after;  // To the end of the text.
};

template <typename Predicate>
std::u32string_view take_while(std::u32string_view& text, const Predicate& holds) {
  const std::u32string_view taken(text.begin(), std::ranges::find_if_not(text, holds));
  text.remove_prefix(taken.size());
  return taken;
}

Stop stop_at(std::u32string_view text, size_t at) {
  Stop stop{.before = text.substr(0, at), .after = text.substr(at)};
  stop.marks = take_while(stop.after, is_stop);
  const std::u32string_view from_closers = stop.after;
  // French puts a space before its closing mark. German's opening one has none after it.
  const std::u32string_view spaced = stop.after.substr(std::min<size_t>(1, stop.after.size()), 2);
  if ((spaced == U"»" || spaced == U"» ") && is_among(U" \u00A0\u202F", stop.after.front()))
    stop.after.remove_prefix(1);
  take_while(stop.after, [](char32_t each) { return is_among(kQuotes, each) || is_among(kClosingBrackets, each); });
  stop.closers = from_closers.substr(0, from_closers.size() - stop.after.size());
  stop.spaces = take_while(stop.after, [](char32_t each) { return is_among(kBreakingSpaces, each); });
  return stop;
}

// The letters, digits and inner signs that the stop follows. Empty if they are too many for an abbreviation.
std::u32string_view last_word(std::u32string_view before) {
  size_t length = 0;
  for (; length < before.size(); ++length) {
    const char32_t each = before[before.size() - length - 1];
    if (!is_word_letter(each) && !is_ascii_digit(each) && !is_among(U".,:'’", each)) break;
    if (length == kLongestAbbreviation) return {};
  }
  std::u32string_view word = before.substr(before.size() - length);
  take_while(word, [](char32_t each) { return is_among(U".,:'’", each); });
  return word;
}

bool has_shape_of_abbreviation(std::u32string_view word, const StopRules& rules) {
  static const std::regex kDotted(R"(([^.0-9]{1,3}\.)+[^.0-9]{1,2})");
  static const std::regex kWithoutVowel("[B-DF-HJ-NP-TV-XZb-df-hj-np-tv-xz][b-df-hj-np-tv-xz]+|.*[a-z]str");
  static const std::regex kOrdinal(R"([0-9]{1,3}|[0-9]{1,2}\.[0-9]{1,2}|[IVX]+)");
  if (word.size() == 1 && is_cased(word.front())) return true;
  std::string shape;  // One byte for each letter.
  for (const char32_t each : word) shape += each < 0x80 ? static_cast<char>(each) : 'a';
  return std::regex_match(shape, kDotted) || std::regex_match(shape, kWithoutVowel) ||
         (rules.has_ordinals && std::regex_match(shape, kOrdinal));
}

// Such as "1." or "2.3." at the start of a line.
bool numbers_an_item(std::u32string_view before) {
  if (before.size() > kLongestAbbreviation) return false;
  take_while(before, [](char32_t each) { return is_among(kBreakingSpaces, each); });
  return std::ranges::all_of(before, [](char32_t each) { return is_ascii_digit(each) || each == U'.'; });
}

bool ends_sentence(const Stop& stop, const StopRules& rules) {
  std::u32string_view next = stop.after;
  if (is_among(kUnspacedStops, stop.marks.back()))
    return !next.empty() && (stop.closers.empty() || !is_among(U"とっ、，", next.front()));
  take_while(next, [](char32_t each) { return is_among(kQuotes, each) || is_among(kOpeningSigns, each); });
  if (stop.spaces.empty() || next.empty() || is_small(next.front()) || is_stop(next.front()) ||
      is_among(U",;:=)", next.front()))
    return false;
  const bool is_before_number = is_ascii_digit(next.front());
  const std::u32string_view next_word = take_while(next, is_word_letter);
  const bool is_before_opener = rules.openers.contains(utf8::encode(next_word)) && !next.starts_with(U'.');
  if (stop.marks.ends_with(U"..") || stop.marks.ends_with(U'…')) return is_before_opener;
  // A quoted question may go on with its speaker's name.
  if (stop.marks != U".") return stop.closers.empty() || is_before_opener || is_among(kQuotes, stop.after.front());

  const std::u32string_view word = last_word(stop.before);
  const std::string text = utf8::encode(word);
  if (numbers_an_item(stop.before) || (rules.titles.contains(text) && stop.closers.empty())) return false;
  if (rules.abbreviations.contains(text) || has_shape_of_abbreviation(word, rules))
    return is_before_opener || std::ranges::any_of(stop.closers, [](char32_t each) { return is_among(kQuotes, each); });
  return !is_before_number || word.empty() || word.size() > kLongestBeforeANumber || !is_cased(word.back()) ||
         !stop.closers.empty();
}

}  // namespace

std::vector<size_t> sentence_starts(std::string_view text, const StopRules& rules) {
  std::u32string letters;
  std::vector<size_t> offsets;
  for (size_t at = 0; at < text.size();) {
    offsets.push_back(at);
    letters += utf8::next(text, at).value_or(U'\uFFFD');
  }
  std::vector<size_t> starts;
  for (size_t start = 0, at = 0; at < letters.size(); ++at) {
    if (!is_stop(letters[at])) continue;
    const Stop stop = stop_at(std::u32string_view(letters).substr(start), at - start);
    at = letters.size() - stop.after.size() - 1;
    if (!ends_sentence(stop, rules)) continue;
    start = at + 1;
    starts.push_back(offsets[start]);
  }
  return starts;
}

}  // namespace nmt
