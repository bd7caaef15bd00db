#include "data/augmentation.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <array>

#include "base/utf8.h"
#include "io/languages.h"
#include "text/masker.h"
#include "text/source_marks.h"

namespace nmt {
namespace {

using Letters = std::u32string;

constexpr double kShareRenumbered = 0.25;  // So that the rare high numbers are trained too.
constexpr uint64_t kMostJoined = 4;
constexpr uint64_t kMostDigits = 7;

bool is_ascii_digit(char32_t letter) { return letter >= U'0' && letter <= U'9'; }

char32_t one_of(std::u32string_view letters, RandomStream& random) { return letters[random.below(letters.size())]; }

// The places of the letters that lie outside ｟ and ｠ and pass the test.
template <typename Test>
std::vector<size_t> places_where(const Letters& text, const Test& test) {
  std::vector<size_t> places;
  bool is_inside = false;
  for (size_t i = 0; i < text.size(); ++i) {
    is_inside = text[i] == U'｟' || (is_inside && text[i - 1] != U'｠');
    if (!is_inside && test(i)) places.push_back(i);
  }
  return places;
}

// On a QWERTY keyboard. A letter of another script is doubled instead.
Letters with_neighbouring_key(char32_t letter, RandomStream& random) {
  constexpr std::array<std::u32string_view, 3> kRows = {U"qwertyuiop", U"asdfghjkl", U"zxcvbnm"};
  for (const std::u32string_view row : kRows) {
    const size_t key = row.find(letter);
    if (key != Letters::npos)
      return {row[key == 0 || (key + 1 < row.size() && random.below(2) == 0) ? key + 1 : key - 1]};
  }
  return {letter, letter};
}

void add_typo(Letters& text, RandomStream& random) {
  const auto places = places_where(text, [&](size_t i) {
    return i + 1 < text.size() && utf8::is_alphabetic(text[i]) &&
           (utf8::is_alphabetic(text[i + 1]) || text[i + 1] == U' ');
  });
  if (places.empty()) return;
  const size_t at = places[random.below(places.size())];
  const uint64_t kind = random.below(10);
  if (kind < 5 && text[at + 1] != U' ') {
    std::swap(text[at], text[at + 1]);
  } else if (kind < 7) {
    text.erase(at + random.below(2), 1);  // A letter, or the space after it.
  } else {
    text.replace(at, 1, kind == 7 ? Letters(2, text[at]) : with_neighbouring_key(text[at], random));
  }
}

// A digit is often repeated, since that is where copying fails.
Letters random_digits(size_t count, RandomStream& random) {
  Letters digits(1, one_of(U"123456789", random));
  while (digits.size() < count) digits += random.below(4) == 0 ? digits.back() : one_of(U"0123456789", random);
  return digits;
}

Letters random_number(RandomStream& random) {
  Letters number = random_digits(1 + random.below(kMostDigits), random);
  if (random.below(10) == 0) number += one_of(U":-/", random) + random_digits(2, random);
  return number;
}

// An emoji, a word of another script, or a code such as XK-42b.
Letters random_string(RandomStream& random) {
  constexpr std::array<std::pair<char32_t, uint64_t>, 5> kRanges = {
      {{0x1f600, 80}, {0x1f330, 400}, {0x3b1, 25}, {0x430, 32}, {0x4e00, 20'000}}};
  const uint64_t kind = random.below(2 * kRanges.size());
  Letters text;
  for (uint64_t left = kind < 2 ? 1 : kind == 4 ? 2 : 3 + random.below(5); left > 0; --left) {
    text += kind < kRanges.size()
                ? static_cast<char32_t>(kRanges[kind].first + random.below(kRanges[kind].second))
                : one_of(U"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-#", random);
  }
  return text;
}

// Between two words, at the same share of each side's length: there are no alignments to go by.
void insert_in_both(Letters& source, Letters& target, const Letters& inserted, RandomStream& random) {
  const double share = random.uniform();
  for (Letters* text : {&source, &target}) {
    std::vector<size_t> places = places_where(
        *text, [&](size_t i) { return i == 0 || (*text)[i - 1] == U' ' || is_written_without_spaces((*text)[i]); });
    const bool has_final_sign =
        !text->empty() && u_ispunct(static_cast<UChar32>(text->back())) != 0 && text->back() != U'｠';
    places.push_back(text->size() - (has_final_sign ? 1 : 0));
    const auto place = static_cast<size_t>(share * static_cast<double>(places.size()));
    text->insert(places[place], place + 1 == places.size() ? U' ' + inserted : inserted + U' ');
  }
}

// Where each run of digits starts, by its digits.
std::multimap<Letters, size_t> numbers_in(const Letters& text) {
  std::multimap<Letters, size_t> numbers;
  for (const size_t start : places_where(
           text, [&](size_t i) { return is_ascii_digit(text[i]) && (i == 0 || !is_ascii_digit(text[i - 1])); }))
    numbers.emplace(text.substr(start, text.find_first_not_of(U"0123456789", start) - start), start);
  return numbers;
}

// A number that both sides have once gets other digits. Without one, a number is put in.
void change_number(Letters& source, Letters& target, RandomStream& random) {
  const auto ours = numbers_in(source);
  const auto theirs = numbers_in(target);
  for (const auto& [digits, start] : ours) {
    if (ours.count(digits) != 1 || theirs.count(digits) != 1) continue;
    const Letters other = random_digits(random.below(2) == 0 ? digits.size() : 1 + random.below(kMostDigits), random);
    source.replace(start, digits.size(), other);
    target.replace(theirs.find(digits)->second, digits.size(), other);
    return;
  }
  insert_in_both(source, target, random_number(random), random);
}

void drop_final_punctuation(Letters& source, Letters& target) {
  const auto has_some = [](const Letters& text) {
    return text.size() > 1 && std::u32string_view(U".!?。！？।").find(text.back()) != Letters::npos &&
           text[text.size() - 2] != U'.';
  };
  if (!has_some(source) || !has_some(target)) return;
  source.pop_back();
  target.pop_back();
}

void append_sentence(std::string& text, const std::string& sentence) {
  const bool has_spaces = std::ranges::none_of(utf8::decode(text), is_written_without_spaces);
  text += (has_spaces ? " " : "") + sentence;
}

}  // namespace

std::vector<std::string> AugmentationConfig::marks() const {
  std::vector<std::string> tokens;
  if (terms > 0) tokens.assign(kHintMarks.begin(), kHintMarks.end());
  if (matches > 0) tokens.emplace_back(kMatchMark);
  return tokens;
}

Augmentation::Augmentation(const AugmentationConfig& shares, bool masks, uint64_t key)
    : random_(key),
      masks_(masks),
      renumbers_(masks && random_.uniform() < kShareRenumbered),
      joins_(draws(shares.join)),
      has_numbers_(draws(shares.numbers)),
      copies_(draws(shares.copy)),
      loses_punctuation_(draws(shares.punctuation)),
      has_typos_(draws(shares.typos)),
      is_upper_(draws(shares.uppercase)),
      is_title_(draws(shares.titlecase)),
      is_lower_(draws(shares.lowercase)) {}

bool Augmentation::draws(double share) {
  const bool is_drawn = random_.uniform() < share;
  has_any_ = has_any_ || is_drawn;
  return is_drawn;
}

TextPair Augmentation::apply(TextPair pair, bool edits_words,
                             const std::function<std::optional<TextPair>(uint64_t)>& other_pair) {
  for (uint64_t left = joins_ ? 1 + random_.below(kMostJoined - 1) : 0; left > 0; --left) {
    const auto other = other_pair(random_.bits());
    if (!other) continue;
    const int shift = masks_ ? highest_number_in(pair.source) : 0;
    append_sentence(pair.source, with_numbers_shifted(other->source, shift));
    append_sentence(pair.target, with_numbers_shifted(other->target, shift));
  }
  if (edits_words) {
    Letters source = utf8::decode(pair.source);
    Letters target = utf8::decode(pair.target);
    if (loses_punctuation_) drop_final_punctuation(source, target);
    for (uint64_t left = has_typos_ ? 1 + random_.below(3) : 0; left > 0; --left) add_typo(source, random_);
    if (is_upper_) {
      for (Letters* side : {&source, &target}) *side = utf8::decode(utf8::to_upper(utf8::encode(*side)));
    } else if (is_title_ || is_lower_) {
      source = utf8::decode(is_title_ ? utf8::to_title(utf8::encode(source)) : utf8::to_lower(utf8::encode(source)));
    }
    if (has_numbers_) change_number(source, target, random_);
    if (copies_) {
      const NumberedToken token{highest_number_in(pair.source) % NumberedToken::kNumbers + 1};
      insert_in_both(source, target,
                     masks_ && random_.below(2) == 0 ? utf8::decode(token.text()) : random_string(random_), random_);
    }
    pair = {utf8::encode(source), utf8::encode(target)};
  }
  return pair;
}

TextPair Augmentation::renumber(TextPair pair) {
  if (!renumbers_) return pair;
  const auto shift = static_cast<int>(random_.below(NumberedToken::kNumbers));
  return {with_numbers_shifted(pair.source, shift), with_numbers_shifted(pair.target, shift)};
}

}  // namespace nmt
