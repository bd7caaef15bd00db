#pragma once

#include "text/subword_trainer.h"

namespace nmt {

// The options of onmt-build-vocab.
struct VocabularyRequest {
  std::vector<Path> files;
  Path from_vocab;
  bool from_sentencepiece_format = false;
  Path save_vocab;
  int64_t min_frequency = 1;
  int64_t size = 0;  // With the special tokens; 0 is no limit.
  int64_t size_multiple = 1;
  bool without_sequence_tokens = false;
  Tokenization tokenization;
  std::optional<SubwordOptions> sentencepiece;  // Learn a model, and take its pieces.

  std::vector<Path> outputs() const {
    if (!sentencepiece) return {save_vocab};
    return {save_vocab.string() + ".model", save_vocab.string() + ".vocab"};
  }
};

void build_vocabulary(const VocabularyRequest& request);

}  // namespace nmt
