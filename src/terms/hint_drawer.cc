#include "terms/hint_drawer.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/utf8.h"
#include "lexicon/lexicon.h"
#include "text/source_marks.h"

namespace nmt {
namespace {

constexpr float kLeastLink = 0.1F;
constexpr double kShareOfACommonWord = 0.004;
constexpr size_t kMostCommonWords = 40;
constexpr uint64_t kMostHints = 3;
constexpr size_t kLongestHintedPhrase = 6;  // In words.
constexpr double kShareJoined = 0.25;       // With the next phrase.
constexpr double kShareMadeUp = 0.25;
constexpr double kShareInBaseForm = 0.7;
constexpr size_t kShortestStem = 4;
constexpr size_t kEndingLetters = 2;

std::u32string in_small_letters(std::u32string_view word) {
  std::u32string small(word);
  for (char32_t& letter : small) letter = static_cast<char32_t>(u_tolower(static_cast<UChar32>(letter)));
  return small;
}

std::u32string with_case_of(std::u32string_view model, std::u32string word) {
  const auto is_capital = [&](size_t at) {
    return at < model.size() && u_isupper(static_cast<UChar32>(model[at])) != 0;
  };
  const size_t capitals = !is_capital(0) ? 0 : is_capital(1) ? word.size() : 1;
  for (size_t i = 0; i < capitals; ++i) word[i] = static_cast<char32_t>(u_toupper(static_cast<UChar32>(word[i])));
  return word;
}

// Of sorted words.
std::span<const std::u32string> starting_with(std::span<const std::u32string> words, std::u32string_view start) {
  return std::ranges::equal_range(words, start, {},
                                  [&](std::u32string_view word) { return word.substr(0, start.size()); });
}

}  // namespace

// A line's words, without its signs, its numbers and its placeholders.
struct HintDrawer::Line {
  explicit Line(const std::string& text) : letters(utf8::decode(text)) {
    for (const WordSpan& word : words_outside_tokens(letters)) {
      if (word.kind == WordKind::kNumber) continue;
      words.push_back(word);
      keys.push_back(key_of_word(word.in(letters)));
    }
  }

  std::u32string_view gap_after(size_t word) const {
    const size_t next = words[word + 1].begin;  // Words may overlap in a script without spaces.
    return std::u32string_view(letters).substr(words[word].end, next - std::min(next, words[word].end));
  }
  bool is_hyphenated(size_t word) const { return word + 1 < words.size() && gap_after(word) == U"-"; }
  bool runs_on(size_t word) const {
    return word + 1 < words.size() && (gap_after(word).empty() || gap_after(word) == U" " || is_hyphenated(word));
  }

  std::u32string letters;
  std::vector<WordSpan> words;
  std::vector<uint32_t> keys;
};

// Its first and last word, by side.
struct HintDrawer::Phrase {
  std::array<size_t, 2> first;
  std::array<size_t, 2> last;
};

HintDrawer::HintDrawer(std::span<const TextPair> sample, int threads) {
  std::vector<WordPair> pairs;
  std::unordered_map<uint32_t, double> counts;
  double total = 0;
  for (const TextPair& pair : sample) {
    for (const uint32_t key : pairs.emplace_back(WordPair{Line(pair.source).keys, Line(pair.target).keys})[0]) {
      ++counts[key];
      ++total;
    }
  }
  for (const auto& [source, target, probability] : Lexicon(pairs, threads).links(kLeastLink))
    links_[uint64_t{source} << 32U | target] = (probability[0] + probability[1]) / 2;
  std::vector<std::pair<double, uint32_t>> common;
  for (const auto& [key, count] : counts) {
    if (count > kShareOfACommonWord * total) common.emplace_back(count, key);
  }
  std::ranges::sort(common, std::greater<>());
  common.resize(std::min({common.size(), kMostCommonWords, counts.size() / 10}));
  for (const auto& [count, key] : common) common_.insert(key);
  learn_words(sample);
}

void HintDrawer::learn_words(std::span<const TextPair> sample) {
  std::unordered_set<std::u32string> words;
  for (const TextPair& pair : sample) {
    const Line target(pair.target);
    for (const WordSpan& word : target.words) words.insert(in_small_letters(word.in(target.letters)));
  }
  words_.assign(words.begin(), words.end());
  for (const std::u32string& word : words_) reversed_words_.emplace_back(word.rbegin(), word.rend());
  std::ranges::sort(words_);
  std::ranges::sort(reversed_words_);
}

float HintDrawer::link(uint32_t source, uint32_t target) const {
  const auto found = links_.find(uint64_t{source} << 32U | target);
  return source == target ? 1 : found != links_.end() ? found->second : 0;
}

// Two words that are each other's best partner start a phrase. It takes in the neighbours whose best partner lies in
// it, as the parts of a compound do, and whatever a hyphen joins to it.
std::vector<HintDrawer::Phrase> HintDrawer::aligned_phrases(const Line& source, const Line& target) const {
  const std::array lines = {&source, &target};
  std::array best = {std::vector<std::pair<float, size_t>>(source.keys.size(), {kLeastLink, SIZE_MAX}),
                     std::vector<std::pair<float, size_t>>(target.keys.size(), {kLeastLink, SIZE_MAX})};
  const auto place = [](size_t word, const Line& line) {
    return static_cast<float>(word) / static_cast<float>(line.keys.size());
  };
  for (size_t i = 0; i < source.keys.size(); ++i) {
    for (size_t j = 0; j < target.keys.size(); ++j) {
      const float score =
          link(source.keys[i], target.keys[j]) * (1 - 0.1F * std::abs(place(i, source) - place(j, target)));
      if (score > best[0][i].first) best[0][i] = {score, j};
      if (score > best[1][j].first) best[1][j] = {score, i};
    }
  }
  std::vector<Phrase> phrases;
  for (size_t i = 0; i < source.keys.size(); ++i) {
    const size_t j = best[0][i].second;
    if (j == SIZE_MAX || best[1][j].second != i || common_.contains(source.keys[i])) continue;
    Phrase phrase{{i, j}, {i, j}};
    const auto has = [&](size_t side, size_t word) { return word >= phrase.first[side] && word <= phrase.last[side]; };
    const auto grow = [&](size_t side) {
      const auto belongs = [&](size_t word, size_t gap) {
        return lines[side]->is_hyphenated(gap) ||
               (lines[side]->runs_on(gap) && has(1 - side, best[side][word].second) &&
                (side == 1 || !common_.contains(source.keys[word])));
      };
      size_t& first = phrase.first[side];
      size_t& last = phrase.last[side];
      while (first > 0 && belongs(first - 1, first - 1)) --first;
      while (last + 1 < lines[side]->keys.size() && belongs(last + 1, last)) ++last;
    };
    for (const size_t side : {1, 0, 1}) grow(side);
    if (std::max(phrase.last[0] - phrase.first[0], phrase.last[1] - phrase.first[1]) >= kLongestHintedPhrase) continue;
    if (phrases.empty() || phrases.back().last[0] < phrase.first[0]) phrases.push_back(phrase);
  }
  return phrases;
}

// Another word that ends alike, and so is likely to be inflected alike, with or without a first part before it.
std::u32string HintDrawer::made_up_like(std::u32string_view word, RandomStream& random) const {
  const std::u32string small = in_small_letters(word);
  const std::u32string backwards(small.rbegin(), small.rend());
  auto likes = starting_with(reversed_words_, backwards.substr(0, kEndingLetters));
  if (likes.size() < 2) likes = reversed_words_;
  const std::u32string& like = likes[random.below(likes.size())];
  std::u32string made(like.rbegin(), like.rend());
  if (const std::u32string& start = words_[random.below(words_.size())]; random.below(2) == 0)
    made = start.substr(0, 2 + random.below(7)) +
           made.substr(made.size() - std::min<size_t>(made.size(), 3 + random.below(6)));
  return with_case_of(word, made);
}

// The shortest word of the corpus that differs only in its last letters, and translates a form of the same source word.
std::u32string HintDrawer::base_form(std::u32string_view word, std::u32string_view source_word) const {
  std::u32string_view base = word;
  if (word.size() < kShortestStem) return std::u32string(word);
  const auto translates_it = [&](std::u32string_view form) {
    for (size_t cut = 0; cut <= kEndingLetters && cut < source_word.size(); ++cut) {
      if (link(key_of_word(source_word.substr(0, source_word.size() - cut)), key_of_word(form)) > 0) return true;
    }
    return false;
  };
  const size_t stem = std::max(kShortestStem, word.size() - kEndingLetters);
  for (const std::u32string& each : starting_with(words_, in_small_letters(word.substr(0, stem)))) {
    if (each.size() <= base.size() && key_of_word(each) != key_of_word(word) && translates_it(each)) base = each;
  }
  return with_case_of(word, std::u32string(base));
}

void HintDrawer::reword(TextPair& pair, std::string& match, RandomStream& random) const {
  const Line source(pair.source);
  const std::array lines = {Line(pair.target), Line(match)};
  std::vector<size_t> shared;
  for (size_t i = 0; i < lines[0].words.size(); ++i) {
    const uint32_t key = lines[0].keys[i];
    if (lines[0].words[i].in(lines[0].letters).size() >= kShortestStem && std::ranges::count(lines[1].keys, key) > 0 &&
        std::ranges::count(source.keys, key) == 0)
      shared.push_back(i);
  }
  if (shared.empty() || words_.empty()) return;
  const size_t chosen = shared[random.below(shared.size())];
  const std::u32string made = made_up_like(lines[0].words[chosen].in(lines[0].letters), random);
  const auto replaced = [&](const Line& line) {
    std::u32string letters = line.letters;
    for (size_t i = line.words.size(); i-- > 0;) {
      const WordSpan& word = line.words[i];
      if (line.keys[i] == lines[0].keys[chosen])
        letters.replace(word.begin, word.end - word.begin, with_case_of(word.in(line.letters), in_small_letters(made)));
    }
    return utf8::encode(letters);
  };
  pair.target = replaced(lines[0]);
  match = replaced(lines[1]);
}

TextPair HintDrawer::with_some_hints(const TextPair& pair, RandomStream& random) const {
  const Line source(pair.source);
  const Line target(pair.target);
  if (std::max(source.keys.size(), target.keys.size()) > Lexicon::kLongestSide) return pair;
  std::vector<Phrase> phrases = aligned_phrases(source, target);
  if (phrases.empty() || words_.empty()) return pair;

  // A glossary hints at a term wherever it stands, so the same words get the same draws.
  const uint64_t key = random.bits();
  const auto key_of = [&](const Phrase& phrase) { return derive_key(key, source.keys[phrase.last[0]]); };
  std::set<uint64_t> chosen;
  for (uint64_t left = 1 + random.below(kMostHints); left > 0; --left)
    chosen.insert(key_of(phrases[random.below(phrases.size())]));

  const auto bytes_before = [](const Line& line, size_t letters) {
    return utf8::encode(line.letters.substr(0, letters)).size();
  };
  std::vector<TermHint> hints;
  std::vector<TermHint> new_words;  // In the target.
  std::vector<bool> is_hinted(target.words.size());
  for (size_t i = 0; i < phrases.size(); ++i) {
    Phrase phrase = phrases[i];
    if (!chosen.contains(key_of(phrase))) continue;
    RandomStream draws(key_of(phrase));
    const auto goes_on_with = [&](const Phrase& next) {
      return next.first[0] == phrase.last[0] + 1 && source.runs_on(phrase.last[0]) &&
             next.first[1] == phrase.last[1] + 1 && target.runs_on(phrase.last[1]);
    };
    if (draws.uniform() < kShareJoined && i + 1 < phrases.size() && goes_on_with(phrases[i + 1]))
      phrase.last = phrases[++i].last;
    if (is_hinted[phrase.first[1]] || is_hinted[phrase.last[1]]) continue;
    for (size_t word = phrase.first[1]; word <= phrase.last[1]; ++word) is_hinted[word] = true;

    const WordSpan& last = target.words[phrase.last[1]];
    std::u32string word(last.in(target.letters));
    const bool overlaps = phrase.last[1] + 1 < target.words.size() && target.words[phrase.last[1] + 1].begin < last.end;
    const std::u32string own = word;
    if (draws.uniform() < kShareInBaseForm) word = base_form(own, source.words[phrase.last[0]].in(source.letters));
    if (draws.uniform() < kShareMadeUp && !overlaps) {
      // It takes the ending that the real word has.
      const auto stem = static_cast<size_t>(std::ranges::mismatch(word, own).in1 - word.begin());
      const size_t dropped = word.size() - stem;
      word = made_up_like(word, draws);
      const std::u32string inflected =
          word.substr(0, word.size() - std::min(dropped, word.size() - 1)) + own.substr(stem);
      new_words.push_back(
          {bytes_before(target, last.begin), bytes_before(target, last.end), utf8::encode(inflected), true});
    }
    const size_t start = target.words[phrase.first[1]].begin;
    std::u32string hint = target.letters.substr(start, last.begin - start) + word;
    // A glossary doesn't know that its term starts a sentence.
    if (phrase.first[1] == 0 && last.kind == WordKind::kCapitalized && draws.below(3) == 0)
      hint.replace(0, 1, in_small_letters(hint.substr(0, 1)));
    const size_t begin = bytes_before(source, source.words[phrase.first[0]].begin);
    hints.push_back({std::max(begin, hints.empty() ? 0 : hints.back().end),
                     bytes_before(source, source.words[phrase.last[0]].end), utf8::encode(hint)});
  }
  std::ranges::sort(new_words, {}, &TermHint::begin);
  return {with_hints(pair.source, hints), with_hints(pair.target, new_words)};
}

}  // namespace nmt
