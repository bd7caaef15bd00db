#pragma once

#include "checkpoint/model_usage.h"
#include "checkpoint/store.h"
#include "spec/export_format.h"
#include "text/pipeline.h"

// What tells an export's user how to use it.
namespace nmt {

// README.md: the model's languages, scores, prefixes and decoding settings, then `how_to_use`.
void write_model_card(const Checkpoint& checkpoint, const TextPipeline& pipeline, const ModelUsage& usage,
                      const char* library, const std::string& how_to_use, const Path& folder);

// An example that runs in the export's folder. With `tokenizer_adds_language`, the tokenizer would put a language's
// token before the source by itself.
std::string example_for_transformers(const TextPipeline& pipeline, const ModelUsage& usage,
                                     bool tokenizer_adds_language, const std::string& base_of_adapter = "");

// The card, and translate.py with its translate.json. `format` is not one of Hugging Face's.
void write_instructions(const Checkpoint& checkpoint, const TextPipeline& pipeline, const ModelUsage& usage,
                        ExportFormat format, const Path& folder);

// The text of convert/script/, which the build puts in.
const char* translate_script();

}  // namespace nmt
