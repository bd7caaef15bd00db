#include "clean/meaning_check.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <sstream>

#include "base/parallel.h"
#include "base/random.h"
#include "base/units.h"

namespace nmt {
namespace {

double as_number(bool truth) { return truth ? 1 : 0; }

// Its last mark, or else 0.
uint32_t ending_of(const SideProfile& line) {
  return !line.words.empty() && line.words.back().kind == WordKind::kMark ? line.words.back().key : 0;
}

bool starts_small(const SideProfile& line) {
  const auto first = std::ranges::find_if(line.words, &ProfiledWord::has_letters);
  return first != line.words.end() && first->kind == WordKind::kLowercase;
}

std::vector<uint32_t> placeholders_in_order(const SideProfile& line) {
  std::vector<uint32_t> keys;
  for (const ProfiledWord& word : line.words) {
    if (word.is_placeholder) keys.push_back(word.key);
  }
  return keys;
}

// The brackets and quotes of markup that has been torn apart count as these.
int64_t count_signs_of_markup(const SideProfile& line) {
  static const std::array kSigns = {key_of_word(U"<"), key_of_word(U">"), key_of_word(U"=")};
  return std::ranges::count_if(line.words,
                               [](const ProfiledWord& word) { return std::ranges::count(kSigns, word.key) > 0; });
}

// With what stands between its spaces in a random order.
std::string scrambled(const std::string& line, RandomStream& random) {
  std::istringstream stream(line);
  std::vector<std::string> parts{std::istream_iterator<std::string>(stream), {}};
  for (size_t i = parts.size(); i > 1; --i) std::swap(parts[i - 1], parts[random.below(i)]);
  return fmt::format("{}", fmt::join(parts, " "));
}

}  // namespace

Features plain_features(const PairProfile& pair, const Agreement& agreement) {
  const auto& [source, target] = pair.sides;
  double shared = 0;  // Names and cognates.
  for (const ProfiledWord& word : source.words) {
    if (word.kind != WordKind::kMark &&
        std::ranges::find(target.words, word.stem, &ProfiledWord::stem) != target.words.end())
      ++shared;
  }
  return {std::min(std::abs(agreement.length_deviation(pair)), 5.0),
          shared / std::sqrt(static_cast<double>(source.words.size() + 1)),
          as_number(source.numbers.empty() != target.numbers.empty()), as_number(source.tags != target.tags),
          as_number((ending_of(source) == 0) != (ending_of(target) == 0))};
}

PairProfile mismatched(const PairProfile& first, const PairProfile& second) {
  PairProfile pair;
  pair.sides = {first.sides[0], second.sides[1]};
  return pair;
}

MeaningCheck::MeaningCheck(const Sample& sample, const Agreement& agreement, int threads) : agreement_(agreement) {
  constexpr size_t kFewestPairs = 1500;
  constexpr size_t kMostForASecondRound = 30'000;
  constexpr size_t kMostUnseen = 2000;
  constexpr size_t kMostReal = 20'000;
  if (sample.size() < kFewestPairs) return;
  // Pairs are spoilt only from some that it hasn't learnt, as it will see every other pair.
  const auto first_learnt = sample.begin() + static_cast<int64_t>(std::min(sample.size() / 10, kMostUnseen));
  const Sample unseen(sample.begin(), first_learnt);
  const Sample real(sample.begin(), sample.begin() + static_cast<int64_t>(std::min(sample.size(), kMostReal)));
  const Sample learnt(first_learnt, sample.end());
  learn(learnt, threads);
  calibrate(real, unseen, threads);
  if (sample.size() > kMostForASecondRound) return;
  // A small corpus has few counts of each word, and its noise blurs them.
  const Sample passed =
      those_that(learnt, threads, [&](const PairProfile& pair) { return fault_of(pair) == Fault::kNone; });
  if (ratio(std::ssize(passed), std::ssize(learnt)) > 0.98) return;
  learn(passed, threads);
  calibrate(real, unseen, threads);
}

void MeaningCheck::learn(const Sample& sample, int threads) {
  std::vector<WordPair> stems(sample.size());
  parallel_for(sample.size(), threads, [&](size_t i) { stems[i] = sample[i]->stems(); });
  lexicon_ = std::make_unique<Lexicon>(stems, threads);
  const Sample learnt(sample.begin(), sample.begin() + static_cast<int64_t>(lexicon_->pairs_learnt()));
  orders_ = {WordOrder(learnt, 0), WordOrder(learnt, 1)};
  learnt_.clear();
  for (const PairProfile* pair : learnt) learnt_.insert(pair->key);
}

void MeaningCheck::calibrate(const Sample& real, const Sample& unseen, int threads) {
  constexpr size_t kSpoiltEach = 4;
  constexpr double kHarmOfMisaligned = 6;
  constexpr double kHarmOfScrambled = 2;
  std::vector<PairFeatures> of_real(real.size());
  parallel_for(real.size(), threads, [&](size_t i) { of_real[i] = features_of(*real[i]); });
  std::vector<PairFeatures> of_spoilt(kSpoiltEach * unseen.size());
  parallel_for(of_spoilt.size(), threads, [&](size_t i) {
    const PairProfile& pair = *unseen[i % unseen.size()];
    const PairProfile wrong = mismatched(pair, *unseen[(i + 1 + i / unseen.size()) % unseen.size()]);
    if (!agreement_.lengths_disagree(wrong)) of_spoilt[i].of_meaning = features_of(wrong).of_meaning;
    RandomStream random(derive_key(pair.key, i));
    for (size_t side = 0; side < 2; ++side) {
      TextPair text = *pair.text;
      std::string& line = side == 0 ? text.source : text.target;
      line = scrambled(line, random);
      if (key_of_pair(text) != pair.key) of_spoilt[i].of_order[side] = features_of(PairProfile(text)).of_order[side];
    }
  });
  const auto detector = [&](const auto& part_of, double harm) {
    std::array<std::vector<Features>, 2> examples;
    for (const auto* all : {&of_real, &of_spoilt}) {
      for (const PairFeatures& each : *all) {
        if (!part_of(each).empty()) examples[all == &of_real ? 0 : 1].push_back(part_of(each));
      }
    }
    return Detector(examples[0], examples[1], harm);
  };
  misaligned_ = detector([](const PairFeatures& each) { return each.of_meaning; }, kHarmOfMisaligned);
  std::erase_if(of_real, [&](const PairFeatures& each) { return misaligned_.finds(each.of_meaning); });
  for (size_t side = 0; side < 2; ++side)
    scrambled_[side] = detector([&](const PairFeatures& each) { return each.of_order[side]; }, kHarmOfScrambled);
}

MeaningCheck::PairFeatures MeaningCheck::features_of(const PairProfile& pair) const {
  const bool is_learnt = learnt_.contains(pair.key);
  const auto evidence = lexicon_->weigh(pair.stems(), is_learnt);
  const auto by_root = [](double sum, int64_t count) { return sum / std::sqrt(static_cast<double>(count + 1)); };
  const auto by_count = [](double sum, int64_t count) { return sum / static_cast<double>(count + 1); };
  PairFeatures features{plain_features(pair, agreement_)};
  for (const Lexicon::Evidence& each : evidence)
    features.of_meaning.insert(features.of_meaning.end(),
                               {by_root(each.gain, each.words), by_count(each.gain, each.words)});
  const auto& [source, target] = pair.sides;
  for (size_t side = 0; side < 2; ++side) {
    const WordOrder::Evidence order = orders_[side].weigh(pair.sides[side], is_learnt);
    if (order.joints < 3 && source.tags == target.tags) continue;
    features.of_order[side] = {
        by_root(order.of_words, order.joints),
        by_root(order.of_classes, order.joints),
        order.of_ends,
        by_root(evidence[0].order + evidence[1].order, order.joints),
        by_root(1, order.joints),
        as_number((ending_of(source) == 0) != (ending_of(target) == 0)),
        as_number(starts_small(pair.sides[side]) && !starts_small(pair.sides[1 - side])),
        as_number(placeholders_in_order(source) != placeholders_in_order(target)),
        as_number(count_signs_of_markup(pair.sides[side]) > count_signs_of_markup(pair.sides[1 - side]))};
  }
  return features;
}

Fault MeaningCheck::fault_of(const PairProfile& pair) const {
  if (!lexicon_) return Fault::kNone;
  const auto [of_meaning, of_order] = features_of(pair);
  if (misaligned_.finds(of_meaning)) return Fault::kMisaligned;
  for (size_t side = 0; side < 2; ++side) {
    if (!of_order[side].empty() && scrambled_[side].finds(of_order[side])) return Fault::kScrambled;
  }
  return Fault::kNone;
}

}  // namespace nmt
