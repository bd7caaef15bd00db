#pragma once

#include <unordered_set>

#include "io/pair_reader.h"

namespace nmt {

// Divides a corpus into training, validation and test text, in two passes and in bounded memory. The choice depends
// on the sentences alone. No held-out source or target stays in the training text, even in another letter case,
// spacing or punctuation.
class CorpusSplit {
 public:
  // Refuses a corpus that is too small to spare any.
  explicit CorpusSplit(ParallelFiles files);

  const std::vector<TextPair>& sample() const { return sample_; }  // A fair one, of different pairs.
  bool has_placeholders() const { return has_placeholders_; }

  struct Counts {
    int64_t training = 0;
    int64_t held_out = 0;  // In each of the two sets.
    int64_t overlapping = 0;
    int64_t unusable = 0;
  };

  // Writes train, valid and test, with each of the two endings.
  Counts write(const Path& folder, const std::string& source_ending, const std::string& target_ending) const;

 private:
  void hold_out();

  ParallelFiles files_;
  bool has_placeholders_ = false;
  std::vector<TextPair> sample_;
  std::vector<TextPair> held_out_;  // Validation and test pairs, in turn.
  std::unordered_set<uint64_t> held_sources_;
  std::unordered_set<uint64_t> held_targets_;
};

}  // namespace nmt
