#include "scoring/bootstrap.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.h"

namespace nmt {
namespace {

// Every system gets the same draws, which is what pairs them.
std::vector<double> resampled_scores(const Metric& metric, const std::vector<LineCounts>& lines, uint64_t seed) {
  RandomStream random(derive_key(seed, "bootstrap"));
  std::vector<double> scores(kBootstrapResamples);
  for (double& score : scores) {
    LineCounts sum;
    for (size_t i = 0; i < lines.size(); ++i) add_counts(lines[random.below(lines.size())], sum);
    score = metric.score(sum);
  }
  return scores;
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// The resampled differences, moved to a mean of 0, stand for those between two equally good systems.
double p_value_of(double difference, const std::vector<double>& scores, const std::vector<double>& baseline) {
  std::vector<double> differences(scores.size());
  std::ranges::transform(scores, baseline, differences.begin(), [](double a, double b) { return std::abs(a - b); });
  const double threshold = mean_of(differences) + std::abs(difference);
  const auto as_large = std::ranges::count_if(differences, [&](double each) { return each >= threshold; });
  return static_cast<double>(as_large + 1) / (kBootstrapResamples + 1);
}

}  // namespace

std::vector<ResampledScore> compare_systems(const Metric& metric, const std::vector<std::vector<LineCounts>>& systems,
                                            uint64_t seed) {
  constexpr int kTail = kBootstrapResamples / 40;
  std::vector<ResampledScore> results;
  std::vector<double> baseline;
  for (const std::vector<LineCounts>& lines : systems) {
    LineCounts sum;
    for (const LineCounts& line : lines) add_counts(line, sum);
    std::vector<double> scores = resampled_scores(metric, lines, seed);
    if (baseline.empty()) baseline = scores;
    ResampledScore& result = results.emplace_back(ResampledScore{metric.score(sum), mean_of(scores)});
    result.p_value = p_value_of(result.score - results.front().score, scores, baseline);
    std::ranges::sort(scores);
    result.half_interval = (scores[kBootstrapResamples - kTail - 1] - scores[kTail]) / 2;
  }
  return results;
}

}  // namespace nmt
