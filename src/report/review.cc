#include "report/review.h"

#include <algorithm>
#include <ranges>

#include "base/utf8.h"

namespace nmt {
namespace {

constexpr int64_t kSamples = 5;
constexpr size_t kLengthGroups = 5;

// Equal lengths stay in one group.
std::vector<LengthGroup> group_by_length(const ValidationSet& set, const std::vector<size_t>& lines, const Metric& bleu,
                                         const std::vector<LineCounts>& counts) {
  std::vector<std::pair<int64_t, size_t>> lengths;
  lengths.reserve(lines.size());
  for (const size_t line : lines) lengths.emplace_back(std::ssize(utf8::decode(set.sources[line])), line);
  std::ranges::sort(lengths);
  std::vector<LengthGroup> groups;
  for (size_t next = 0; next < lengths.size();) {
    const size_t end = (groups.size() + 1) * lengths.size() / kLengthGroups;
    LengthGroup group{.shortest = lengths[next].first, .longest = lengths[next].first};
    LineCounts sum;
    for (; next < lengths.size() && (next < end || lengths[next].first == group.longest); ++next, ++group.lines) {
      group.longest = lengths[next].first;
      add_counts(counts[lengths[next].second], sum);
    }
    group.bleu = bleu.score(sum);
    groups.push_back(group);
  }
  return groups;
}

}  // namespace

Review review_translations(const ValidationSet& set, const Lines& predictions, const References& references,
                           const ScoringConfig& scoring, bool scores_bleu, int64_t step) {
  const Lines hypotheses = references.comparable(predictions);
  const Metric chrf("chrf", scoring);
  const std::vector<LineCounts> counts = chrf.count(hypotheses, references.all());
  std::vector<size_t> lines;
  std::vector<std::pair<double, size_t>> scores;
  for (size_t line = 0; line < predictions.size(); ++line) {
    if (set.is_blank(line)) continue;
    lines.push_back(line);
    if (predictions[line] != set.references[line]) scores.emplace_back(chrf.score(counts[line]), line);
  }
  std::ranges::sort(scores);

  Review review{.set = set.name, .step = step};
  const auto sample = [&](size_t line) {
    return SampleTranslation{set.sources[line], predictions[line], set.references[line]};
  };
  for (const size_t line : lines | std::views::take(kSamples)) review.first.push_back(sample(line));
  for (const auto& [score, line] : scores | std::views::take(kSamples)) review.worst.push_back(sample(line));
  if (scores_bleu) {
    const Metric bleu("bleu", scoring);
    review.by_length = group_by_length(set, lines, bleu, bleu.count(hypotheses, references.all()));
  }
  return review;
}

}  // namespace nmt
