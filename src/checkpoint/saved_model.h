#pragma once

#include <deque>

#include "checkpoint/safetensors.h"
#include "checkpoint/store.h"
#include "spec/model_spec.h"
#include "text/text_codec.h"

// What a checkpoint holds for translating, read without LibTorch.
namespace nmt {

ModelSpec read_model_spec(const Checkpoint& checkpoint);

// The mean of the weights of one or more checkpoints. Each gives its moving average, if it has one. Refuses
// a weight that is not a number.
class SavedWeights {
 public:
  explicit SavedWeights(std::span<const Checkpoint> checkpoints);

  std::vector<ArrayInfo> arrays() const { return readers_.front().arrays(); }
  void read(const ArrayInfo& array, std::span<float> values);
  std::vector<float> read(const ArrayInfo& array);

 private:
  std::deque<SafetensorsReader> readers_;
};

// Fills `folder` with the mean weights, and with the shape, the tokenizer and the usage of the last checkpoint.
void write_mean_model(std::span<const Checkpoint> checkpoints, const Path& folder);

// The last `count` of a model directory, oldest first, as an unbroken run would have them: without those saved at a
// stop, without a best one that has outlived its neighbours, and without a fine-tuning run's step 0, which it didn't
// train.
std::vector<Checkpoint> checkpoints_to_average(const Path& model_dir, int64_t count);

// Averages those into output_dir/ckpt-STEP, unless it holds their average already, and returns that folder.
Path average_checkpoints(const Path& model_dir, int64_t count, const Path& output_dir);

}  // namespace nmt
