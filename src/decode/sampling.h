#pragma once

#include "decode/beam_search.h"

namespace nmt {

// Wraps `extend` so that it offers one token for each hypothesis, drawn from the likeliest. With it, a search with a
// beam of 1 samples. A sentence's draws depend on its key alone, so batching doesn't change them.
ExtendFunction sampling_from(ExtendFunction extend, const TranslateOptions& config, std::vector<uint64_t> keys);

}  // namespace nmt
