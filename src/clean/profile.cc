#include "clean/profile.h"

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <ranges>

#include "base/nearest_name.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/utf8.h"
#include "clean/garbled.h"
#include "text/masker.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

// The patterns take longer than all the rest, so a line meets only those whose signs it has.
std::vector<Placeholder> placeholders_of(std::string_view line) {
  constexpr std::array kKinds = {"markup", "printf", "braces", "urls"};
  static const std::vector<Masker> kByKinds = [&] {
    std::vector<Masker> maskers;
    for (unsigned bits = 0; bits < 1U << kKinds.size(); ++bits) {
      std::vector<std::string> kinds;
      for (size_t kind = 0; kind < kKinds.size(); ++kind) {
        if ((bits >> kind & 1U) != 0) kinds.emplace_back(kKinds[kind]);
      }
      maskers.emplace_back(kinds);
    }
    return maskers;
  }();
  const auto bit_for = [&](unsigned kind, std::initializer_list<std::string_view> signs) {
    const auto is_there = [&](std::string_view sign) { return line.find(sign) != std::string_view::npos; };
    return std::ranges::any_of(signs, is_there) ? 1U << kind : 0U;
  };
  return kByKinds[bit_for(0, {"<", "&", "｟"}) | bit_for(1, {"%", "\\"}) | bit_for(2, {"{"}) |
                  bit_for(3, {"://", "www.", "@"})]
      .find(line);
}

// Attributes, addresses and the names of variables may be translated.
uint32_t key_of_placeholder(std::string_view text) {
  if (text.starts_with('<'))
    return static_cast<uint32_t>(hash_bytes(ascii_lowercase(std::string(text.substr(0, text.find_first_of(" \t>"))))));
  const bool is_address = std::isalnum(static_cast<unsigned char>(text.front())) != 0;
  return static_cast<uint32_t>(hash_bytes(is_address ? "" : text.substr(0, 1), 1));
}

int script_of_letter(char32_t letter) {
  if (letter < 0x80) return USCRIPT_LATIN;
  UErrorCode status = U_ZERO_ERROR;
  const UScriptCode script = uscript_getScript(static_cast<UChar32>(letter), &status);
  return script == USCRIPT_HIRAGANA || script == USCRIPT_KATAKANA ? USCRIPT_HAN : script;
}

class SideReader {
 public:
  SideReader(std::string_view line, SideProfile& profile) : profile_(profile) {
    constexpr size_t kBytesForAWord = 3;
    profile.words.reserve(line.size() / kBytesForAWord);
    spans_.reserve(line.size() / kBytesForAWord);
    size_t done = 0;
    for (const Placeholder& each : placeholders_of(line)) {
      add_text(line.substr(done, each.begin - done));
      add_placeholder(each, each.in(line));
      done = each.end;
    }
    add_text(line.substr(done));
    std::ranges::sort(profile.tags);
    profile.length = static_cast<int>(text_.size());
    profile.is_garbled = is_garbled(text_);
    profile.is_noise = is_noise(text_);
  }

  bool has_message() const { return has_message_; }

  void compare_with(const SideProfile& other) {
    constexpr int kLettersOfAScript = 4;
    std::map<int, int> letters;  // By script.
    for (size_t i = 0; i < spans_.size(); ++i) {
      ProfiledWord& word = profile_.words[i];
      word.is_shared = std::ranges::find(other.words, word.key, &ProfiledWord::key) != other.words.end();
      if (word.is_shared || !word.has_letters()) continue;
      const std::u32string_view text = spans_[i].in(text_);
      const int script = script_of_letter(text.front());
      letters[script] += static_cast<int>(text.size()) * (script == USCRIPT_HAN ? 2 : 1);
      add_grams(text);
    }
    const auto most = std::ranges::max_element(letters, {}, [](const auto& entry) { return entry.second; });
    if (most != letters.end() && most->second >= kLettersOfAScript) profile_.script = most->first;
  }

 private:
  void add_text(std::string_view part) {
    const std::u32string text = utf8::decode(part);
    for (const WordSpan& span : split_words(text)) {
      const std::u32string_view word = span.in(text);
      const bool follows_space = span.begin > 0 && utf8::is_space(text[span.begin - 1]);
      profile_.words.push_back({key_of_word(word), key_of_stem(word), span.kind, follows_space});
      spans_.push_back({text_.size() + span.begin, text_.size() + span.end});
      if (span.kind == WordKind::kNumber) add_number(word);
    }
    ends_with_space_ = !text.empty() && utf8::is_space(text.back());
    text_ += text;
  }

  // The digits of any script are the same number.
  void add_number(std::u32string_view word) {
    std::string& digits = profile_.numbers.emplace_back();
    for (const char32_t digit : word) digits += static_cast<char>('0' + u_charDigitValue(static_cast<UChar32>(digit)));
    profile_.words.back().key = profile_.words.back().stem = static_cast<uint32_t>(hash_bytes(digits));
  }

  void add_placeholder(const Placeholder& placeholder, std::string_view text) {
    const uint32_t key = key_of_placeholder(text);
    profile_.words.push_back({key, key, WordKind::kMark, ends_with_space_, /*is_placeholder=*/true});
    spans_.emplace_back();
    // A word in angle brackets, as in a command's usage, is translated.
    const bool may_be_text =
        text.starts_with('<') && !placeholder.is_paired() && text.find_first_of("/=") == std::string_view::npos;
    if (!text.starts_with('&') && !may_be_text) profile_.tags.push_back(key);
    has_message_ = has_message_ || placeholder.is_message_syntax;
  }

  void add_grams(std::u32string_view word) {
    uint64_t three = without_case(word.front());  // Of 21 bits each, with a space at each end of the word.
    for (size_t next = 1; next <= word.size(); ++next) {
      three = (three << 21U | (next < word.size() ? without_case(word[next]) : 0)) & (UINT64_MAX >> 1U);
      profile_.grams.push_back(static_cast<uint16_t>(mix64(three)));
    }
  }

  SideProfile& profile_;
  std::u32string text_;          // Without placeholders.
  std::vector<WordSpan> spans_;  // Of each word, in that.
  bool ends_with_space_ = false;
  bool has_message_ = false;
};

std::string_view start_of(std::string_view line) {
  return line.substr(0, utf8::boundary_from(line, PairProfile::kMostBytes));
}

}  // namespace

int SideProfile::count_words() const {
  return static_cast<int>(std::ranges::count_if(words, &ProfiledWord::has_letters));
}

Sample those_that(const Sample& sample, int threads, const std::function<bool(const PairProfile&)>& pass) {
  std::vector<uint8_t> passed(sample.size());
  parallel_for(sample.size(), threads, [&](size_t i) { passed[i] = pass(*sample[i]) ? 1 : 0; });
  Sample kept;
  for (size_t i = 0; i < sample.size(); ++i) {
    if (passed[i] != 0) kept.push_back(sample[i]);
  }
  return kept;
}

uint64_t key_of_pair(const TextPair& pair) {
  return hash_bytes(utf8::trim(pair.target), hash_bytes(utf8::trim(pair.source)));
}

PairProfile::PairProfile(const TextPair& pair) : text(&pair), key(key_of_pair(pair)) {
  std::array lines = {utf8::trim(pair.source), utf8::trim(pair.target)};
  const std::string first = first_word(lines[0]);
  has_language_tag = is_language_tag(first) && first.size() < lines[0].size() && first_word(lines[1]) != first;
  if (has_language_tag) lines[0] = utf8::trim(lines[0].substr(first.size()));
  std::array readers = {SideReader(start_of(lines[0]), sides[0]), SideReader(start_of(lines[1]), sides[1])};
  for (size_t side = 0; side < 2; ++side) {
    readers[side].compare_with(sides[1 - side]);
    is_loose = is_loose || readers[side].has_message() || lines[side].size() > kMostBytes;
    sides[side].length = static_cast<int>(sides[side].length * std::ssize(lines[side]) /
                                          std::max<int64_t>(1, std::ssize(start_of(lines[side]))));
  }
  const auto words_of = [](const SideProfile& side) {
    return side.words | std::views::filter(&ProfiledWord::has_letters) | std::views::transform(&ProfiledWord::key);
  };
  is_copy = sides[0].count_words() > 0 && std::ranges::equal(words_of(sides[0]), words_of(sides[1]));
}

WordPair PairProfile::stems() const {
  WordPair pair;
  for (size_t side = 0; side < 2; ++side) {
    pair[side].reserve(sides[side].words.size());
    for (const ProfiledWord& word : sides[side].words) pair[side].push_back(word.stem);
  }
  return pair;
}

}  // namespace nmt
