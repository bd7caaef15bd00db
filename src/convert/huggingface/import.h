#pragma once

#include "checkpoint/model_usage.h"
#include "spec/model_spec.h"

namespace nmt::hf {

struct ModelSource {
  Path folder;                     // As transformers saves it.
  Path adapter;                    // PEFT's. Optional.
  std::string name;                // The model's on the hub, if that is known.
  bool is_other_revision = false;  // Then that name alone stands for other weights.
};

// Writes output_dir/ckpt-0.
void import_folder(const ModelSource& source, const Path& output_dir);

// Records its language tags as the prefixes that the model was trained with.
void note_language_prefixes(ModelUsage& usage);

// Says what a user must know of a model that has just been imported.
void describe_import(const ModelSpec& model, const ModelUsage& usage);

}  // namespace nmt::hf
