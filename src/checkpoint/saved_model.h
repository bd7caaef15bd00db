#pragma once

#include "checkpoint/saved_weights.h"
#include "text/text_codec.h"

// A model to translate with, made from one checkpoint or from the mean of several.
namespace nmt {

// Fills `folder` with the mean weights, and with the shape, the tokenizer and the usage of the last checkpoint. It
// stands alone. Unless `merges`, adapters stay apart, and frozen weights keep their format.
void write_mean_model(std::span<const Checkpoint> checkpoints, const Path& folder, bool merges = false);

// The last `count` of a model directory, oldest first, as an unbroken run would have them: without those saved at a
// stop, without a best one that has outlived its neighbours, and without a fine-tuning run's step 0, which it didn't
// train.
std::vector<Checkpoint> checkpoints_to_average(const Path& model_dir, int64_t count);

// Averages those into output_dir/ckpt-STEP, unless it holds their average already, and returns that folder.
Path average_checkpoints(const Path& model_dir, int64_t count, const Path& output_dir);

}  // namespace nmt
