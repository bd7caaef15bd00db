#pragma once

#include <functional>
#include <unordered_set>

#include "init/directions.h"
#include "io/text_pair.h"

namespace nmt {

// Divides a corpus into training, validation and test text, in two passes and in bounded memory. The choice depends
// on the sentences alone. No held-out source or target stays in the training text, even in another letter case,
// spacing or punctuation. A direction that brings its own validation text has nothing held out.
class CorpusSplit {
 public:
  // Refuses a corpus that is too small to spare any.
  explicit CorpusSplit(TranslationDirection direction);

  const std::vector<TextPair>& sample() const { return sample_; }  // A fair one, of different pairs.
  bool has_placeholders() const { return has_placeholders_; }

  struct Counts {
    int64_t training = 0;
    int64_t validation = 0;
    int64_t test = 0;
    int64_t overlapping = 0;
    int64_t unusable = 0;
  };

  // `files_of` names the two files of "train", "valid" and "test".
  Counts write(const std::function<std::pair<Path, Path>(const std::string&)>& files_of) const;

 private:
  void hold_out();

  TranslationDirection direction_;
  bool has_placeholders_ = false;
  std::vector<TextPair> sample_;
  std::vector<TextPair> held_out_;  // Validation pairs, and test pairs between them unless those are given.
  std::unordered_set<uint64_t> held_sources_;
  std::unordered_set<uint64_t> held_targets_;
};

}  // namespace nmt
