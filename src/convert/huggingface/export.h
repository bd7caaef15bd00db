#pragma once

#include "checkpoint/model_usage.h"
#include "checkpoint/store.h"
#include "spec/model_spec.h"
#include "text/text_codec.h"

namespace nmt::hf {

// Refuses, by key, a model that no family can hold.
void check_export(const ModelSpec& model, const TextCodec& codec, const ModelUsage& usage);

// Fills `folder` with what AutoModelForSeq2SeqLM and AutoTokenizer load, and a model card.
void write_folder(const Checkpoint& checkpoint, const ModelUsage& usage, const Path& folder);

}  // namespace nmt::hf
