#pragma once

#include "checkpoint/model_usage.h"
#include "checkpoint/saved_weights.h"
#include "text/pipeline.h"

// A model to translate with, made from another program's, from one checkpoint, or from the mean of several.
namespace nmt {

// Fills `folder` with the mean weights, and with the shape, the tokenizer and the usage of the last checkpoint, but for
// its `options`. It stands alone. Unless `merges`, or their joint rank is too high, adapters stay apart and frozen
// weights keep their format.
void write_mean_model(std::span<const Checkpoint> checkpoints, const TranslateOptions& options, const Path& folder,
                      bool merges = false);

// Writes output_dir/ckpt-0, and says so. `write_weights` fills the file that it is given.
void write_imported_model(const Path& output_dir, const ModelSpec& model, const TextPipeline& pipeline,
                          const ModelUsage& usage, const std::function<void(const Path&)>& write_weights);

}  // namespace nmt
