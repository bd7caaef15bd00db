#pragma once

#include "data/corpus_cache.h"

namespace nmt {

// Opens the cache in model_dir. If it is absent or stale, first tokenizes the training files on `threads` threads,
// dropping pairs whole. `checked_lines` is what check_training_files() returned, if that has been called.
std::unique_ptr<CorpusCache> prepare_cache(const Config& config, const TextCodec& codec, int threads,
                                           std::optional<int64_t> checked_lines = std::nullopt);

// The one that another worker has just prepared.
std::unique_ptr<CorpusCache> open_prepared_cache(const Config& config, const TextCodec& codec);

}  // namespace nmt
