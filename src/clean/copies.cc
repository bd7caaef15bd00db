#include "clean/copies.h"

#include <algorithm>
#include <cmath>

namespace nmt {
namespace {

// Each once.
std::vector<ProfiledWord> source_words_of(const PairProfile& pair) {
  std::vector<ProfiledWord> words;
  for (const ProfiledWord& word : pair.sides[0].words) {
    if (word.has_letters() && std::ranges::find(words, word.key, &ProfiledWord::key) == words.end())
      words.push_back(word);
  }
  return words;
}

}  // namespace

CopyCheck::CopyCheck(const Sample& sample) {
  for (const PairProfile* pair : sample) {
    for (const ProfiledWord& word : source_words_of(*pair)) {
      Counts& counts = words_[word.key];
      ++(pair->is_copy ? counts.copied : word.is_shared ? counts.kept : counts.translated);
    }
  }
  std::array<double, 4> rare{};
  for (const PairProfile* pair : sample) {
    for (const ProfiledWord& word : pair->sides[0].words) {
      if (!word.has_letters() || pair->is_copy) continue;
      const Counts& counts = words_.at(word.key);
      if (counts.kept + counts.translated > 1) continue;
      ++rare.at(static_cast<size_t>(word.kind));
      rare_words_kept_.at(static_cast<size_t>(word.kind)) += counts.kept;
    }
  }
  for (size_t kind = 0; kind < rare.size(); ++kind)
    rare_words_kept_[kind] = (rare_words_kept_[kind] + 1) / (rare[kind] + 2);
  // A copy that has one of the words which are translated most often is a mistake.
  const auto most = std::ranges::max_element(
      words_, {}, [](const auto& entry) { return std::pair{entry.second.translated, entry.first}; });
  if (most != words_.end())
    copied_by_mistake_ = (most->second.copied + 1) / (most->second.copied + most->second.translated + 2);
}

bool CopyCheck::is_untranslated(const PairProfile& pair, bool is_in_sample) const {
  if (!pair.is_copy) return false;
  constexpr double kHarm = 5;  // Of a copy that is trained on, in good pairs that are lost.
  double known = 0;            // With the next: the log of the chance that those words all stay.
  double unknown = 0;
  double unknown_words = 0;
  for (const ProfiledWord& word : source_words_of(pair)) {
    const auto found = words_.find(word.key);
    const auto [translated, kept, copied] = found != words_.end() ? found->second : Counts();
    const double others = std::max(copied - (is_in_sample ? 1.0 : 0.0), 0.0);
    const double expected = copied_by_mistake_ * (translated + kept + others);
    const double rightly_copied = std::max(others - expected - 2 * std::sqrt(expected), 0.0);
    const double usual = rare_words_kept_.at(static_cast<size_t>(word.kind));
    const double stays = std::log((kept + rightly_copied + usual) / (translated + kept + rightly_copied + 1));
    (translated > 0 ? known : unknown) += stays;
    if (translated == 0) ++unknown_words;
  }
  // Unknown words come in company, as in a name or a line of code.
  const double all_stay = known + unknown / std::sqrt(std::max(unknown_words, 1.0));
  return all_stay < std::log(std::clamp(kHarm * copied_by_mistake_, 0.02, 0.5));
}

}  // namespace nmt
