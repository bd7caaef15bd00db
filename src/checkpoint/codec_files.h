#pragma once

#include "text/text_codec.h"

// A codec as the files of a checkpoint.
namespace nmt {

void write_codec(const TextCodec& codec, const Path& folder);
TextCodec read_codec(const Path& folder);

// Parts of that, which exports have too. `side` is "source", "target" or "shared".
void write_vocabulary(const Vocabulary& vocabulary, const std::string& side, const Path& folder);
// One file if both languages have the same model, whatever their vocabularies.
void write_subword_models(const TextCodec& codec, const Path& folder);

}  // namespace nmt
