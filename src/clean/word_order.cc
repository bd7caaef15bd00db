#include "clean/word_order.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/random.h"

namespace nmt {
namespace {

constexpr size_t kClassesOfRareWords = 8;
constexpr ProfiledWord kEdge{.key = 1};  // Of the line.

// Here, capitals matter.
uint32_t form_of(const ProfiledWord& word) { return word.key + static_cast<uint32_t>(word.kind); }

// The two words around each space, and at each end.
template <typename Visit>
void for_each_joint(const SideProfile& line, const Visit& visit) {
  for (size_t i = 0; i <= line.words.size(); ++i) {
    const bool is_edge = i == 0 || i == line.words.size();
    if (is_edge || line.words[i].follows_space)
      visit(i > 0 ? line.words[i - 1] : kEdge, i < line.words.size() ? line.words[i] : kEdge, is_edge);
  }
}

}  // namespace

WordOrder::WordOrder(const Sample& sample, size_t side) {
  const auto for_each_in_sample = [&](const auto& visit) {
    for (const PairProfile* pair : sample) for_each_joint(pair->sides[side], visit);
  };
  for_each_in_sample([&](const auto&... /*joint*/) { ++total_; });
  bigrams_.resize(std::bit_ceil(8 * static_cast<size_t>(total_) + 1));
  for_each_in_sample([&](const ProfiledWord& first, const ProfiledWord& second, bool /*is_edge*/) {
    uint16_t& count = bigrams_[slot_of(first, second)];
    WordCounts& counts = words_[form_of(first)];
    ++counts.as_first;
    if (count == 0) ++counts.followers;
    if (count < UINT16_MAX) ++count;
    ++words_[form_of(second)].as_second;
  });

  constexpr float kFrequent = 60;
  std::vector<std::pair<float, uint32_t>> frequent;
  for (const auto& [form, counts] : words_) {
    if (counts.as_first + counts.as_second >= kFrequent)
      frequent.emplace_back(counts.as_first + counts.as_second, form);
  }
  std::ranges::sort(frequent, std::greater<>());
  for (size_t i = 0; i < std::min(frequent.size(), kClasses - kClassesOfRareWords); ++i)
    words_[frequent[i].second].word_class = static_cast<uint8_t>(kClassesOfRareWords + i);

  std::array<float, kClasses> firsts{};
  std::array<float, kClasses> seconds{};
  for_each_in_sample([&](const ProfiledWord& first, const ProfiledWord& second, bool /*is_edge*/) {
    const size_t row = counts_of(first).word_class;
    const size_t column = counts_of(second).word_class;
    ++class_ratios_[row * kClasses + column];
    ++firsts[row];
    ++seconds[column];
  });
  for (size_t cell = 0; cell < class_ratios_.size(); ++cell)
    class_ratios_[cell] =
        (class_ratios_[cell] + 1) / (firsts[cell / kClasses] * seconds[cell % kClasses] / (total_ + 1) + 1);
}

WordOrder::WordCounts WordOrder::counts_of(const ProfiledWord& word) const {
  const auto found = words_.find(form_of(word));
  WordCounts counts = found != words_.end() ? found->second : WordCounts();
  if (counts.word_class == 0) counts.word_class = static_cast<uint8_t>(word.kind);
  return counts;
}

size_t WordOrder::slot_of(const ProfiledWord& first, const ProfiledWord& second) const {
  return mix64(uint64_t{form_of(first)} << 32U | form_of(second)) & (bigrams_.size() - 1);
}

// Witten and Bell's smoothing: a word with many followers may well have a new one.
WordOrder::Evidence WordOrder::weigh(const SideProfile& line, bool is_learnt) const {
  constexpr float kLeastRatio = 0.02F;
  const float own = is_learnt ? 1 : 0;
  Evidence evidence;
  for_each_joint(line, [&](const ProfiledWord& first, const ProfiledWord& second, bool is_edge) {
    const WordCounts before = counts_of(first);
    const WordCounts after = counts_of(second);
    const float by_class = class_ratios_[before.word_class * kClasses + after.word_class];
    const float seen = std::max(static_cast<float>(bigrams_[slot_of(first, second)]) - own, 0.0F);
    const float novelty = 2 * (before.followers - (seen == 0 ? own : 0)) + 2;
    const float by_word =
        before.as_first > own && after.as_second > own
            ? (seen * total_ / (after.as_second - own) + novelty * by_class) / (before.as_first - own + novelty)
            : by_class;
    evidence.of_words += std::log(by_word + kLeastRatio);
    evidence.of_classes += std::log(by_class + kLeastRatio);
    if (is_edge) evidence.of_ends += std::log(by_class + kLeastRatio);
    ++evidence.joints;
  });
  return evidence;
}

}  // namespace nmt
