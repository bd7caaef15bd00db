#include "clean/model_check.h"

#include <cmath>

#include "base/utf8.h"
#include "clean/meaning_check.h"

namespace nmt {
namespace {

// It fits any model's positions.
std::string scored_part(const std::string& line) { return line.substr(0, utf8::boundary_from(line, 400)); }

}  // namespace

std::optional<std::unordered_set<uint64_t>> misaligned_by_model(const Sample& sample, const Agreement& agreement,
                                                                const LossFunction& losses) {
  constexpr size_t kMostPairs = 5000;
  constexpr size_t kMostSpoilt = 400;
  constexpr double kHarm = 3;
  const size_t count = sample.size();
  if (count < 3 || count > kMostPairs) return std::nullopt;
  // The sample's order is random. Each target is scored after its own source, after the next, and some after a third.
  std::vector<TextPair> pairs;
  pairs.reserve(3 * count);
  for (size_t i = 0; i < 2 * count + std::min(count, kMostSpoilt); ++i)
    pairs.push_back(
        {scored_part(sample[(i + i / count) % count]->text->source), scored_part(sample[i % count]->text->target)});
  const std::vector<double> loss = losses(pairs);
  std::vector<Features> real;
  std::vector<Features> spoilt;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const PairProfile pair = mismatched(*sample[(i + i / count) % count], *sample[i % count]);
    if (i / count == 1 || agreement.lengths_disagree(pair)) continue;
    const double gain = loss[count + i % count] - loss[i];
    Features& features = (i < count ? real : spoilt).emplace_back(plain_features(pair, agreement));
    features.insert(features.end(), {gain, gain * std::sqrt(static_cast<double>(pair.sides[1].words.size())), loss[i]});
  }
  const Detector detector(real, spoilt, kHarm);
  if (!detector.has_evidence()) return std::nullopt;
  std::unordered_set<uint64_t> keys;
  for (size_t i = 0; i < count; ++i) {
    if (detector.finds(real[i])) keys.insert(sample[i]->key);
  }
  return keys;
}

}  // namespace nmt
