#pragma once

#include "data/validation_set.h"
#include "scoring/references.h"
#include "text/pipeline.h"

namespace nmt {

// As an evaluation scores against them: without tags, if the set has any. `masker` is the model's by default.
References references_of(const ValidationSet& set, const TextPipeline& pipeline, const Masker* masker = nullptr);

}  // namespace nmt
