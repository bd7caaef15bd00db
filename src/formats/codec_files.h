#pragma once

#include "text/text_codec.h"

// A codec as the files of a checkpoint.
namespace nmt {

void write_codec(const TextCodec& codec, const Path& folder);
TextCodec read_codec(const Path& folder);

}  // namespace nmt
