#include "clean/detector.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace nmt {
namespace {

// Of a positive definite system, whose rows end with its right side.
std::vector<double> solve(std::vector<std::vector<double>> rows) {
  for (size_t pivot = 0; pivot < rows.size(); ++pivot) {
    for (size_t row = 0; row < rows.size(); ++row) {
      const double factor = row == pivot ? 0 : rows[row][pivot] / rows[pivot][pivot];
      for (size_t column = pivot; column <= rows.size(); ++column) rows[row][column] -= factor * rows[pivot][column];
    }
  }
  std::vector<double> solution(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) solution[row] = rows[row].back() / rows[row][row];
  return solution;
}

double share_below(const std::vector<double>& sorted, double limit) {
  return static_cast<double>(std::ranges::lower_bound(sorted, limit) - sorted.begin()) /
         static_cast<double>(sorted.size());
}

double quantile(const std::vector<double>& sorted, double share) {
  return sorted[static_cast<size_t>(share * static_cast<double>(sorted.size() - 1))];
}

}  // namespace

Detector::Detector(const std::vector<Features>& real, const std::vector<Features>& spoilt, double harm) {
  constexpr size_t kFewest = 50;
  if (std::min(real.size(), spoilt.size()) < kFewest) return;
  fit(real, spoilt);
  choose_threshold(real, spoilt, harm);
  // The noise among the real pairs has blunted the weights.
  std::vector<Features> kept;
  std::ranges::copy_if(real, std::back_inserter(kept), [&](const Features& each) { return !finds(each); });
  if (kept.size() == real.size()) return;
  fit(kept, spoilt);
  choose_threshold(real, spoilt, harm);
}

double Detector::score(const Features& features) const {
  return std::inner_product(features.begin(), features.end(), weights_.begin(), weights_.back());
}

// Newton's method, with weight decay.
void Detector::fit(const std::vector<Features>& real, const std::vector<Features>& spoilt) {
  constexpr int kSteps = 8;
  constexpr double kDecay = 0.002;  // For an example.
  const double decay = kDecay * static_cast<double>(real.size() + spoilt.size());
  const size_t size = real.front().size() + 1;
  weights_.assign(size, 0);
  for (int step = 0; step < kSteps; ++step) {
    std::vector<std::vector<double>> system(size, std::vector<double>(size + 1));
    for (size_t i = 0; i < size; ++i) {
      system[i][i] = decay;
      system[i][size] = -decay * weights_[i];
    }
    for (const auto* examples : {&real, &spoilt}) {
      for (Features features : *examples) {
        const double chance = 1 / (1 + std::exp(-score(features)));
        features.push_back(1);
        for (size_t i = 0; i < size; ++i) {
          system[i][size] += ((examples == &real ? 1 : 0) - chance) * features[i];
          for (size_t j = 0; j < size; ++j) system[i][j] += chance * (1 - chance) * features[i] * features[j];
        }
      }
    }
    std::ranges::transform(weights_, solve(system), weights_.begin(), std::plus<>());
  }
}

void Detector::choose_threshold(const std::vector<Features>& real, const std::vector<Features>& spoilt, double harm) {
  constexpr double kMostNoise = 0.7;
  constexpr double kClearShare = 0.85;  // Of the right pairs.
  const auto scores_of = [&](const std::vector<Features>& examples) {
    std::vector<double> scores;
    scores.reserve(examples.size());
    for (const Features& each : examples) scores.push_back(score(each));
    std::ranges::sort(scores);
    return scores;
  };
  const std::vector<double> reals = scores_of(real);
  const std::vector<double> spoilts = scores_of(spoilt);
  // Hard pairs that are right thin out towards the low scores faster than noise does.
  double noise = 1;
  for (const double share : {0.5, 0.75}) noise = std::min(noise, share_below(reals, quantile(spoilts, share)) / share);
  const double clearly_right = 1 - share_below(reals, quantile(spoilts, 0.95));
  has_evidence_ = noise < kMostNoise && clearly_right > kClearShare * (1 - noise) &&
                  quantile(spoilts, 0.25) < quantile(spoilts, 0.95);

  threshold_ = -HUGE_VAL;
  double best = 0;
  for (int permille = 5; permille < 1000; permille += 5) {
    const double limit = quantile(spoilts, permille / 1000.0);
    const double caught = noise * share_below(spoilts, limit);
    const double gain = harm * caught - (share_below(reals, limit) - caught);
    if (gain > best) std::tie(best, threshold_) = std::pair{gain, limit};
  }
}

}  // namespace nmt
