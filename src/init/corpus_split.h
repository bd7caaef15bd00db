#pragma once

#include <functional>
#include <unordered_set>

#include "clean/kept_pairs.h"
#include "init/directions.h"
#include "io/text_pair.h"

namespace nmt {

// The wordings of all sources and translations that are held out, in any direction.
using HeldOutText = std::unordered_set<uint64_t>;

// Divides a corpus into training, validation and test text, in three passes and in bounded memory. It holds out whole
// documents or runs of lines, since a line's neighbours are much like it, and scattered lines would flatter the model.
// A direction that brings its own validation text has nothing held out.
class CorpusSplit {
 public:
  // `training` is what is kept of the direction's training text. Refuses a corpus that is too small to spare any.
  CorpusSplit(const TranslationDirection& direction, std::vector<KeptPairs> training);

  const std::vector<TextPair>& sample() const { return sample_; }  // A fair one, of different pairs.
  bool has_placeholders() const { return has_placeholders_; }
  const HeldOutText& held_out() const { return held_out_; }

  struct Counts {
    int64_t training = 0;
    int64_t validation = 0;
    int64_t test = 0;
    int64_t overlapping = 0;
    int64_t unusable = 0;
  };

  // `files_of` names the two files of "train", "valid" and "test". No training pair has a side that is in `held_out`.
  Counts write(const std::function<std::pair<Path, Path>(const std::string&)>& files_of,
               const HeldOutText& held_out) const;

 private:
  void draw_sample();
  std::vector<TextPair> read_given(const std::vector<ParallelFiles>& corpora);
  std::vector<std::vector<TextPair>> draw_runs(size_t set_size) const;
  void hold_out();

  std::vector<KeptPairs> training_;
  bool has_placeholders_ = false;
  std::vector<TextPair> sample_;
  std::vector<TextPair> validation_;
  std::vector<TextPair> test_;
  int64_t drawn_ = 0;  // Of those, from the corpus.
  int64_t documents_ = 0;
  HeldOutText held_out_;
};

}  // namespace nmt
