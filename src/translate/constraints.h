#pragma once

#include "batch/batch.h"
#include "decode/beam_search.h"
#include "text/pipeline.h"

namespace nmt {

// Wraps `extend` so that no hypothesis copies the marks of a hint or a match, as a model does until it has learnt them.
ExtendFunction without_source_marks(ExtendFunction extend, const TextPipeline& pipeline,
                                    const PackedSentences& sources);

// Wraps `extend` so that each hypothesis writes its source's numbered tokens exactly once and properly nested, and no
// others. Where the model offers a wrong one, or ends too soon, a right one is offered in its place.
ExtendFunction keeping_placeholders(ExtendFunction extend, const TextPipeline& pipeline,
                                    const PackedSentences& sources);

}  // namespace nmt
