#pragma once

#include <string_view>

#include "config/config.h"
#include "text/subword_trainer.h"
#include "text/tokenizer.h"

namespace nmt {

// Everything between text and a model's token ids, for both languages.
struct TextCodec {
  Tokenizer source;
  Tokenizer target;
  SequenceControls source_controls;
  SubwordOptions source_options;  // What the user asked for, where the subwords were learnt here.
  SubwordOptions target_options;
  std::vector<std::string> protected_tokens;  // In the order in which they were added.

  // Adds the start and end marks, except to a blank line.
  TokenIds encode_source(std::string_view line, std::string_view prefix = "") const;
  TokenIds mark_source(TokenIds ids) const;
};

// A blank line gets no prefix.
TokenIds with_prefix(const Tokenizer& tokenizer, std::string_view prefix, TokenIds ids);

// Reads the vocabularies or subword models that `data` names, or learns subwords into `model_dir`.
TextCodec prepare_codec(const DataConfig& data, const Path& model_dir);

// Refuses settings that contradict the codec which `checkpoint` was trained with. Leaving them out is fine.
void require_same_codec(const DataConfig& data, const TextCodec& trained, const Path& checkpoint);

}  // namespace nmt
