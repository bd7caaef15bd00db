#pragma once

#include <memory>
#include <unordered_set>

#include "clean/detector.h"
#include "clean/word_order.h"

namespace nmt {

// Finds misaligned pairs and scrambled lines, by a lexicon and by the order of words that it learns from the corpus.
class MeaningCheck {
 public:
  MeaningCheck(const Sample& sample, const Agreement& agreement, int threads);

  bool finds_misaligned() const { return misaligned_.has_evidence(); }
  Fault fault_of(const PairProfile& pair) const;

 private:
  struct PairFeatures {
    Features of_meaning;
    std::array<Features, 2> of_order;  // Empty for a line that has too few spaces.
  };

  void learn(const Sample& sample, int threads);
  void calibrate(const Sample& real, const Sample& unseen, int threads);
  PairFeatures features_of(const PairProfile& pair) const;

  const Agreement& agreement_;
  std::unique_ptr<Lexicon> lexicon_;
  std::vector<WordOrder> orders_;
  std::unordered_set<uint64_t> learnt_;
  Detector misaligned_;
  std::array<Detector, 2> scrambled_;
};

// Of the sides' lengths, names, numbers and tags, which need no learning.
Features plain_features(const PairProfile& pair, const Agreement& agreement);

// The source of one with the target of the other.
PairProfile mismatched(const PairProfile& first, const PairProfile& second);

}  // namespace nmt
