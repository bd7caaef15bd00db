#pragma once

#include "checkpoint/model_usage.h"
#include "text/text_codec.h"

// An export's README.md, with an example that runs in the export's folder.
namespace nmt {

// With `tokenizer_adds_language`, the tokenizer would put a language's token before the source by itself.
std::string card_for_transformers(const TextCodec& codec, const ModelUsage& usage, bool tokenizer_adds_language,
                                  const std::string& base_of_adapter = "");

std::string card_for_ctranslate2(const TextCodec& codec, const ModelUsage& usage);

}  // namespace nmt
