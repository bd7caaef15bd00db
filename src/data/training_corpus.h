#pragma once

#include "config/config.h"
#include "data/corpus.h"
#include "text/text_codec.h"

namespace nmt {

struct DroppedPairs {
  int64_t empty = 0;
  int64_t invalid_utf8 = 0;
  int64_t long_source = 0;
  int64_t long_target = 0;
};

struct TrainingCorpus {
  Corpus pairs;
  DroppedPairs dropped;
};

// A quick pass that refuses missing, empty and unequal training files, before anything slow is done with them.
void check_training_files(const DataConfig& data);

// Tokenizes the training files on `threads` threads, drops unusable pairs whole, and logs what it found.
TrainingCorpus load_training_corpus(const Config& config, const TextCodec& codec, int threads);

}  // namespace nmt
