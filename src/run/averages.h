#pragma once

#include "checkpoint/store.h"

namespace nmt {

// The last `count` of a model directory, oldest first, as an unbroken run would have them: without those saved at a
// stop, without a best one that has outlived its neighbours, and without a fine-tuning run's step 0, which it didn't
// train.
std::vector<Checkpoint> checkpoints_to_average(const Path& model_dir, int64_t count);

// Averages those into output_dir/ckpt-STEP, unless it holds their average already, and returns that folder.
Path average_checkpoints(const Path& model_dir, int64_t count, const Path& output_dir);

}  // namespace nmt
