#include "clean/rules.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace nmt {
namespace {

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

// The slack is for short lines, since "OK" may well be two long words in another language.
double log_ratio_of(const PairProfile& pair) {
  constexpr double kSlack = 8;
  return std::log((pair.sides[1].length + kSlack) / (pair.sides[0].length + kSlack));
}

bool both_have_numbers(const PairProfile& pair) {
  return !pair.sides[0].numbers.empty() && !pair.sides[1].numbers.empty();
}

// Separators, noughts and the order of a date's parts differ by language.
bool share_a_number(const PairProfile& pair) {
  const auto has_one_of = [](const SideProfile& side, const SideProfile& other) {
    const std::string digits = std::accumulate(side.numbers.begin(), side.numbers.end(), std::string());
    return std::ranges::any_of(other.numbers,
                               [&](const std::string& number) { return digits.find(number) != std::string::npos; });
  };
  return has_one_of(pair.sides[0], pair.sides[1]) || has_one_of(pair.sides[1], pair.sides[0]);
}

bool has_tags(const PairProfile& pair) { return !pair.sides[0].tags.empty() || !pair.sides[1].tags.empty(); }

bool share_most_tags(const PairProfile& pair) {
  std::vector<uint32_t> shared;
  std::ranges::set_intersection(pair.sides[0].tags, pair.sides[1].tags, std::back_inserter(shared));
  return 2 * shared.size() >= std::max(pair.sides[0].tags.size(), pair.sides[1].tags.size());
}

// Of the pairs that it `applies` to, since some are noise.
bool holds_for_most(const Sample& sample, bool (*applies)(const PairProfile&), bool (*holds)(const PairProfile&)) {
  constexpr double kMost = 0.7;
  double tried = 0;
  double held = 0;
  for (const PairProfile* pair : sample) {
    if (!applies(*pair)) continue;
    ++tried;
    if (holds(*pair)) ++held;
  }
  return held > kMost * tried;
}

bool stutters(const SideProfile& side) {
  constexpr int kMostRepeats = 4;
  int repeats = 0;
  uint32_t last = 0;
  for (const ProfiledWord& word : side.words) {
    if (!word.has_letters()) continue;
    repeats = std::exchange(last, word.key) == word.key ? repeats + 1 : 0;
    if (repeats > kMostRepeats) return true;
  }
  return false;
}

}  // namespace

Fault fault_of_characters(const PairProfile& pair) {
  constexpr int kLongestWithoutWords = 30;  // Characters. A price or a format is shorter.
  const auto& [source, target] = pair.sides;
  if (source.is_garbled || target.is_garbled) return Fault::kGarbled;
  const int fewer = std::min(source.count_words(), target.count_words());
  const int more = std::max(source.count_words(), target.count_words());
  const bool lacks_words = fewer == 0 && (more > 2 || std::max(source.length, target.length) > kLongestWithoutWords);
  return lacks_words || source.is_noise || target.is_noise || stutters(source) != stutters(target) ? Fault::kJunk
                                                                                                   : Fault::kNone;
}

Agreement::Agreement(const Sample& sample)
    : keeps_numbers_(holds_for_most(sample, both_have_numbers, share_a_number)),
      keeps_tags_(holds_for_most(sample, has_tags, share_most_tags)) {
  constexpr double kDeviationsInAMedian = 1.48;
  constexpr double kLeastSpread = 0.1;
  std::vector<double> ratios;
  for (const PairProfile* pair : sample) ratios.push_back(log_ratio_of(*pair));
  usual_ratio_ = median_of(ratios);
  for (double& ratio : ratios) ratio = std::abs(ratio - usual_ratio_);
  spread_ = std::max(kDeviationsInAMedian * median_of(ratios), kLeastSpread);
}

double Agreement::length_deviation(const PairProfile& pair) const {
  return (log_ratio_of(pair) - usual_ratio_) / spread_;
}

bool Agreement::lengths_disagree(const PairProfile& pair) const {
  constexpr double kMostDeviations = 4;
  constexpr double kLeastFactor = 2.2;
  return !pair.is_loose &&
         std::abs(length_deviation(pair)) > std::max(kMostDeviations, std::log(kLeastFactor) / spread_);
}

bool Agreement::numbers_disagree(const PairProfile& pair) const {
  return keeps_numbers_ && !pair.is_loose && both_have_numbers(pair) && !share_a_number(pair);
}

bool Agreement::tags_disagree(const PairProfile& pair) const {
  return keeps_tags_ && !pair.is_loose && !share_most_tags(pair);
}

}  // namespace nmt
