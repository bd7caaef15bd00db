#pragma once

#include "config/config.h"
#include "data/validation_set.h"
#include "translate/loaded_model.h"

namespace nmt {

// Reads infer.glossary and infer.translation_memory, in the languages of `options`. The memory loses the units that
// have a source of `held_out`.
ClientWords load_client_words(const InferConfig& config, const ReadOptions& reading, const ModelDescription& model,
                              const TranslateOptions& options, std::span<const ValidationSet> held_out = {});

}  // namespace nmt
