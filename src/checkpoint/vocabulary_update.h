#pragma once

#include "checkpoint/store.h"
#include "text/options.h"

namespace nmt {

struct VocabularyUpdate {
  Path source_vocabulary;  // Empty: the checkpoint's.
  Path target_vocabulary;
  Path output_dir;
};

// Writes the checkpoint with other vocabularies, and with the protected tokens that `data` lists or holds.
// Rows follow their token's text, in the weights, their moving average and the optimizer's moments.
void update_vocabulary(const Checkpoint& checkpoint, const VocabularyUpdate& update, const TextConfig& data);

}  // namespace nmt
