#pragma once

#include "checkpoint/model_usage.h"
#include "checkpoint/saved_weights.h"
#include "text/pipeline.h"

namespace nmt::hf {

// The family that it came from, or else the nearest.
std::string model_type_for(const ModelSpec& model, const Origin& origin);

// Refuses, by key, a model that no family can hold.
void check_export(const ModelSpec& model, const TextPipeline& pipeline, const ModelUsage& usage);

// The same for what only the weights tell, such as the values of a position table.
void check_weights(const Checkpoint& checkpoint, const TextPipeline& pipeline, const ModelUsage& usage);

// Fills `folder` with what AutoModelForSeq2SeqLM and AutoTokenizer load, and a model card.
void write_folder(const Checkpoint& checkpoint, const ModelUsage& usage, const Path& folder,
                  SavedWeights::View view = SavedWeights::View::kMerged);

}  // namespace nmt::hf
