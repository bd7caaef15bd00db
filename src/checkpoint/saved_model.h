#pragma once

#include "checkpoint/model_usage.h"
#include "checkpoint/saved_weights.h"
#include "text/text_codec.h"

// A model to translate with, made from another program's, from one checkpoint, or from the mean of several.
namespace nmt {

// Fills `folder` with the mean weights, and with the shape, the tokenizer and the usage of the last checkpoint. It
// stands alone. Unless `merges`, or their joint rank is too high, adapters stay apart and frozen weights keep their
// format.
void write_mean_model(std::span<const Checkpoint> checkpoints, const Path& folder, bool merges = false);

// Writes output_dir/ckpt-0, and says so. `write_weights` fills the file that it is given.
void write_imported_model(const Path& output_dir, const ModelSpec& model, const TextCodec& codec,
                          const ModelUsage& usage, const std::function<void(const Path&)>& write_weights);

// The last `count` of a model directory, oldest first, as an unbroken run would have them: without those saved at a
// stop, without a best one that has outlived its neighbours, and without a fine-tuning run's step 0, which it didn't
// train.
std::vector<Checkpoint> checkpoints_to_average(const Path& model_dir, int64_t count);

// Averages those into output_dir/ckpt-STEP, unless it holds their average already, and returns that folder.
Path average_checkpoints(const Path& model_dir, int64_t count, const Path& output_dir);

}  // namespace nmt
