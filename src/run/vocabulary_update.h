#pragma once

#include "checkpoint/store.h"
#include "data/options.h"
#include "spec/model_spec.h"

namespace nmt {

// The changes are made in this order.
struct VocabularyUpdate {
  Path source_vocabulary;  // Empty: the checkpoint's.
  Path target_vocabulary;
  Path output_dir;
  std::vector<std::string> languages;  // CODE, or CODE=LIKE.
  bool adds_characters = false;
  int64_t subwords = 0;  // Above 0, the characters are added too.
  bool trims = false;
  bool starts_from_counts = false;       // For the new tokens.
  std::optional<Side> side_of_subwords;  // By default, the one that takes more tokens.
};

// Writes the checkpoint with those changes, and with the protected tokens that `data` lists or holds.
// Rows follow their token's text, in the weights, their moving average and the optimizer's moments.
// Returns what to tell the user.
std::string update_vocabulary(const Checkpoint& checkpoint, const VocabularyUpdate& update, const DataConfig& data);

}  // namespace nmt
