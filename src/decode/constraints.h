#pragma once

#include "data/batch.h"
#include "decode/beam_search.h"
#include "text/text_codec.h"

namespace nmt {

// Wraps `extend` so that each hypothesis writes its source's numbered tokens exactly once and properly nested, and no
// others. Where the model offers a wrong one, or ends too soon, a right one is offered in its place.
ExtendFunction keeping_placeholders(ExtendFunction extend, const TextCodec& codec, const PackedSentences& sources);

// Wraps `extend` so that a hypothesis has the unknown token no more often than its source. A published model has learnt
// to write that token for characters that it lacks, but only a source's can be put in its place.
ExtendFunction limiting_unknowns(ExtendFunction extend, const TextCodec& codec, const PackedSentences& sources,
                                 bool allows_any);

}  // namespace nmt
