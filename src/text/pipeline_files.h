#pragma once

#include "text/pipeline.h"

// A pipeline as the files of a checkpoint.
namespace nmt {

void write_pipeline(const TextPipeline& pipeline, const Path& folder);
TextPipeline read_pipeline(const Path& folder);

// Of those files: two pipelines with the same one give the same tokens.
uint64_t fingerprint_of(const TextPipeline& pipeline);

// Parts of that, which exports have too. `side` is "source", "target" or "shared".
void write_vocabulary(const Vocabulary& vocabulary, const std::string& side, const Path& folder);
// One file if both languages have the same model, whatever their vocabularies.
void write_subword_models(const TextPipeline& pipeline, const Path& folder);
// As pyonmttok takes them, with the names of those files. Null for another tokenizer.
Json opennmt_options(const TextPipeline& pipeline, Side side);

}  // namespace nmt
