#pragma once

#include "checkpoint/model_usage.h"
#include "checkpoint/store.h"
#include "data/options.h"
#include "text/pipeline.h"

// Packages for Argos Translate and LibreTranslate: a CTranslate2 model, its tokenizer and its languages, in a zip file.
namespace nmt {

// In a package's config.json: its bos_token is the source's prefix, which Argos has no other way to add.
constexpr const char* kBosIsPrefixKey = "bos_is_source_prefix";

// Refuses a model that Argos can't run. Languages that `data` doesn't name are the model's own, or else come from its
// files' names, as in train.de.
Languages check_for_argos(const DataConfig& data, const TextPipeline& pipeline, const ModelUsage& usage);

// Writes translate-SOURCE_TARGET.argosmodel into `folder`.
void write_argos(const Checkpoint& checkpoint, const Languages& languages, const ModelUsage& usage, const Path& folder);

// As ModelUsage holds it, from a package that is packed or not. Empty if that has none.
std::string read_sentence_splitter(const Path& package);

}  // namespace nmt
