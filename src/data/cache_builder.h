#pragma once

#include "data/corpus_cache.h"

namespace nmt {

constexpr const char* kCacheFolder = "corpus-cache";

// Opens the cache in model_dir. If it is absent or stale, first tokenizes the training files on `threads` threads,
// dropping pairs whole. `loaded_sets` are the validation sets, if they have been read already. `check_files` stands in
// for check_training_files(), and is called only before tokenizing.
std::unique_ptr<CorpusCache> prepare_cache(const DataConfig& data, const Path& model_dir, const TextPipeline& pipeline,
                                           int threads, std::span<const ValidationSet> loaded_sets = {},
                                           const std::function<int64_t()>& check_files = {});

// The one that another worker has just prepared.
std::unique_ptr<CorpusCache> open_prepared_cache(const DataConfig& data, const Path& model_dir,
                                                 const TextPipeline& pipeline);

}  // namespace nmt
