#pragma once

#include <optional>

#include "clean/judge.h"
#include "clean/slips.h"
#include "clean/suspects.h"

namespace nmt {

// A quick look at a corpus that is taken as it is: what cleaning would find there.
class NoiseSurvey {
 public:
  NoiseSurvey(size_t sampled_pairs, bool copies_are_dropped)
      : sample_(sampled_pairs), copies_are_dropped_(copies_are_dropped) {}

  void add(const TextPair& pair);

  std::optional<Stretch> longest_slip(const ParallelFiles& files, int threads) const;
  Suspects count_suspects(int threads) const;

 private:
  LineLengths lengths_;
  PairSample sample_;
  bool copies_are_dropped_;
};

}  // namespace nmt
