#pragma once

#include <functional>
#include <map>
#include <memory>

#include "clean/reasons.h"
#include "io/text_pair.h"

namespace nmt {

// The different pairs with the lowest hashes: a fair sample in bounded memory, which the corpus's order doesn't change.
class PairSample {
 public:
  explicit PairSample(size_t most_pairs) : most_pairs_(most_pairs) {}

  void offer(const TextPair& pair);  // One that can't be read is passed over.
  const std::map<uint64_t, TextPair>& pairs() const { return pairs_; }

 private:
  size_t most_pairs_;
  size_t bytes_ = 0;
  uint64_t lowest_dropped_ = UINT64_MAX;
  std::map<uint64_t, TextPair> pairs_;
};

// A model's mean loss on the tokens of each target, given its source.
using LossFunction = std::function<std::vector<double>(const std::vector<TextPair>&)>;

// What misaligned pairs were found by.
enum class Evidence : uint8_t { kNone, kLexicon, kModel };

// Learns from a sample what a corpus's good pairs look like, and finds the faults of any pair. Safe to share between
// threads, and the same with any number of them.
class Judge {
 public:
  // `losses` is optional. It is asked only where the corpus says too little.
  Judge(const PairSample& sample, int threads, const LossFunction& losses = {});
  ~Judge();

  Fault fault_of(const TextPair& pair) const;
  Evidence evidence() const;

 private:
  class Checks;
  std::unique_ptr<const Checks> checks_;
};

}  // namespace nmt
