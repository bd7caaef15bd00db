#include "clean/language_check.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/parallel.h"
#include "base/units.h"

namespace nmt {
namespace {

double count_grams(const SideProfile& line) { return static_cast<double>(std::max<size_t>(line.grams.size(), 1)); }

double share_of_shared_words(const Sample& sample) {
  double words = 1;
  double shared = 0;
  for (const PairProfile* pair : sample) {
    for (const ProfiledWord& word : pair->sides[1].words) {
      if (word.has_letters()) ++words;
      if (word.has_letters() && word.is_shared) ++shared;
    }
  }
  return shared / words;
}

// Serbian has two, and Japanese has lines in Latin letters.
std::set<int> usual_scripts(const Sample& sample, size_t side) {
  std::map<int, int64_t> lines;
  int64_t most = 0;
  for (const PairProfile* pair : sample) {
    if (pair->sides[side].script >= 0) most = std::max(most, ++lines[pair->sides[side].script]);
  }
  std::set<int> scripts = {-1};
  for (const auto& [script, count] : lines) {
    if (2 * count > most) scripts.insert(script);
  }
  return scripts;
}

}  // namespace

void GramCounts::add(const SideProfile& line) {
  for (const uint16_t gram : line.grams) ++counts_[gram];
  total_ += static_cast<float>(line.grams.size());
}

// Each is drawn towards the two together, so that letters which neither has seen count for nothing.
double GramCounts::gain_over(const GramCounts& other, const SideProfile& line, Holder holder) const {
  constexpr float kPull = 500;  // In letters.
  const float own = holder == Holder::kThis ? 1 : 0;
  const float others = holder == Holder::kOther ? 1 : 0;
  const auto size = static_cast<float>(line.grams.size());
  const float total = std::max(total_ - own * size, 0.0F);
  const float other_total = std::max(other.total_ - others * size, 0.0F);
  double gain = 0;
  for (const uint16_t gram : line.grams) {
    const float here = std::max(counts_[gram] - own, 0.0F);
    const float there = std::max(other.counts_[gram] - others, 0.0F);
    if (here + there == 0) continue;
    const float pulled = kPull * (here + there) / (total + other_total + 1);
    // No few letters outweigh the rest.
    gain += std::log(
        std::clamp((here + pulled) * (other_total + kPull) / ((there + pulled) * (total + kPull)), 0.02F, 50.0F));
  }
  return gain;
}

LanguageCheck::LanguageCheck(const Sample& sample, int threads) {
  constexpr size_t kEnoughPairs = 20'000;
  constexpr double kSharedInOneLanguage = 0.6;  // Of the words.
  constexpr double kGainInOneLanguage = 0.1;
  constexpr double kPlainlySwapped = -25;  // Nats.
  Sample part(sample.begin(), sample.begin() + static_cast<int64_t>(std::min(sample.size(), kEnoughPairs)));
  const auto share_below = [&](double limit) {
    const auto is_below = [&](const PairProfile* pair) { return looks_unswapped(*pair, true) < limit; };
    return ratio(std::ranges::count_if(part, is_below), std::ssize(part));
  };
  count_sides(sample, part);
  is_one_language_ = share_of_shared_words(sample) > kSharedInOneLanguage;
  if (!is_one_language_ && share_below(0) > 0.1) turn_swapped_pairs(sample, part, threads);
  is_one_language_ = is_one_language_ || (!sample.empty() && usual_gain_ < kGainInOneLanguage);
  has_swapped_pairs_ = share_below(kPlainlySwapped) > 0.002;
  const Sample unturned = those_that(sample, 1, [&](const PairProfile& pair) { return !turned_.contains(pair.key); });
  scripts_ = {usual_scripts(unturned, 0), usual_scripts(unturned, 1)};
  has_several_targets_ = 100 * std::ranges::count_if(sample, &PairProfile::has_language_tag) > std::ssize(sample);
  std::erase_if(part, [&](const PairProfile* pair) { return fault_of_sides(*pair, true) != Fault::kNone; });
  for (size_t side = 0; side < 2 && !has_several_targets_; ++side) find_strangers(part, side, threads);
}

void LanguageCheck::count_sides(const Sample& sample, const Sample& part) {
  sides_ = {};
  for (const PairProfile* pair : sample) {
    for (size_t side = 0; side < 2; ++side)
      sides_[turned_.contains(pair->key) ? 1 - side : side].add(pair->sides[side]);
  }
  usual_gain_ = 0;
  for (const PairProfile* pair : part) {
    const double share = (turned_.contains(pair->key) ? -0.5 : 0.5) / static_cast<double>(part.size());
    for (size_t side = 0; side < 2; ++side)
      usual_gain_ += share * looks_like_own_side(*pair, side, true) / count_grams(pair->sides[side]);
  }
}

// Many swapped pairs make the two sides look alike. Turning them round shows two languages again, if there are two.
void LanguageCheck::turn_swapped_pairs(const Sample& sample, const Sample& part, int threads) {
  constexpr int kRounds = 6;
  constexpr double kGainInTwoLanguages = 0.7;
  for (int round = 0; round < kRounds; ++round) {
    const auto those_with = [&](double sign) {
      return those_that(sample, threads,
                        [&](const PairProfile& pair) { return sign * looks_unswapped(pair, true) < 0; });
    };
    Sample swapped = those_with(1);
    if (2 * swapped.size() > sample.size()) swapped = those_with(-1);
    turned_.clear();
    for (const PairProfile* pair : swapped) turned_.insert(pair->key);
    count_sides(sample, part);
  }
  if (usual_gain_ > kGainInTwoLanguages) return;
  turned_.clear();
  count_sides(sample, part);
}

double LanguageCheck::looks_like_own_side(const PairProfile& pair, size_t side, bool is_in_sample) const {
  using enum GramCounts::Holder;
  return sides_[side].gain_over(sides_[1 - side], pair.sides[side],
                                turned_.contains(pair.key) ? kOther
                                : is_in_sample             ? kThis
                                                           : kNeither);
}

Fault LanguageCheck::fault_of_sides(const PairProfile& pair, bool is_in_sample) const {
  constexpr double kSure = 12;  // Nats.
  constexpr double kOfUsualGain = 0.25;
  if (has_several_targets_) return Fault::kNone;
  std::array<bool, 2> is_wrong{};
  std::array<double, 2> gains{};
  for (size_t side = 0; side < 2; ++side) {
    if (!is_one_language_) gains[side] = looks_like_own_side(pair, side, is_in_sample);
    is_wrong[side] = !scripts_[side].contains(pair.sides[side].script) ||
                     gains[side] < -std::max(kSure, kOfUsualGain * usual_gain_ * count_grams(pair.sides[side]));
  }
  const double sure_of_both = has_swapped_pairs_ ? kSure / 2 : 1.5 * kSure;  // A name may look like either language.
  if (std::max(gains[0], gains[1]) < -1 && gains[0] + gains[1] < -sure_of_both) return Fault::kSwapped;
  return is_wrong[0] || is_wrong[1] ? Fault::kWrongLanguage : Fault::kNone;
}

void LanguageCheck::Strangers::regroup(const Sample& sample, const std::vector<uint8_t>& is_member) {
  *this = {};
  for (size_t i = 0; i < sample.size(); ++i) {
    for (size_t side = 0; side < 2; ++side) (is_member[i] != 0 ? theirs : usual)[side].add(sample[i]->sides[side]);
    if (is_member[i] != 0) members.insert(sample[i]->key);
  }
}

double LanguageCheck::Strangers::gain_of(const PairProfile& pair, size_t side, bool is_in_sample) const {
  using enum GramCounts::Holder;
  return theirs[side].gain_over(usual[side], pair.sides[side],
                                members.contains(pair.key) ? kThis
                                : is_in_sample             ? kOther
                                                           : kNeither);
}

bool LanguageCheck::Strangers::takes(const PairProfile& pair, size_t side, bool is_in_sample) const {
  constexpr double kLeastGain = 0.3;  // For a letter.
  constexpr double kSure = 10;
  return !members.empty() &&
         gain_of(pair, side, is_in_sample) > std::max(kSure, kLeastGain * count_grams(pair.sides[side]));
}

// A group that has a topic shows it on both sides.
bool LanguageCheck::Strangers::is_a_language(const Sample& sample, size_t side) const {
  constexpr size_t kFewestMembers = 10;
  constexpr double kMostOnOtherSide = 0.1;
  std::array<double, 2> gains{};
  for (const PairProfile* pair : sample) {
    if (!members.contains(pair->key)) continue;
    for (size_t each = 0; each < 2; ++each) gains[each] += gain_of(*pair, each, true) / count_grams(pair->sides[each]);
  }
  return members.size() >= kFewestMembers && 2 * members.size() < sample.size() &&
         gains[1 - side] < kMostOnOtherSide * gains[side];
}

// The group starts as the lines with the least usual letters. Unless those have much in common, it dwindles to nothing.
void LanguageCheck::find_strangers(const Sample& sample, size_t side, int threads) {
  constexpr int kRounds = 8;
  constexpr size_t kLettersToJudge = 20;
  GramCounts even;
  SideProfile each_once;
  each_once.grams.resize(size_t{1} << 16U);
  std::iota(each_once.grams.begin(), each_once.grams.end(), 0);
  even.add(each_once);
  const auto usualness = [&](const PairProfile& pair, size_t of) {
    return sides_[of].gain_over(even, pair.sides[of], GramCounts::Holder::kThis) / count_grams(pair.sides[of]);
  };
  std::vector<std::pair<double, size_t>> ranked;
  for (size_t i = 0; i < sample.size(); ++i) {
    if (sample[i]->sides[side].grams.size() >= kLettersToJudge)
      ranked.emplace_back(usualness(*sample[i], side) - usualness(*sample[i], 1 - side), i);
  }
  std::ranges::sort(ranked);
  std::vector<uint8_t> is_member(sample.size());
  for (size_t i = 0; i < ranked.size() / 25; ++i) is_member[ranked[i].second] = 1;
  Strangers& strangers = strangers_[side];
  for (int round = 0; round < kRounds; ++round) {
    strangers.regroup(sample, is_member);
    parallel_for(sample.size(), threads,
                 [&](size_t i) { is_member[i] = strangers.takes(*sample[i], side, true) ? 1 : 0; });
  }
  strangers.regroup(sample, is_member);
  if (!strangers.is_a_language(sample, side)) strangers = {};
}

Fault LanguageCheck::fault_of(const PairProfile& pair, bool is_in_sample) const {
  if (const Fault fault = fault_of_sides(pair, is_in_sample); fault != Fault::kNone) return fault;
  return strangers_[0].takes(pair, 0, is_in_sample) || strangers_[1].takes(pair, 1, is_in_sample)
             ? Fault::kWrongLanguage
             : Fault::kNone;
}

}  // namespace nmt
