#pragma once

#include <deque>

#include "formats/checkpoint_store.h"
#include "formats/safetensors.h"
#include "text/text_codec.h"

// What a checkpoint holds for translating, read without LibTorch.
namespace nmt {

ModelConfig read_model_config(const Checkpoint& checkpoint);

// The mean of the weights of one or more checkpoints. Each gives its moving average, if it has one.
class SavedWeights {
 public:
  explicit SavedWeights(std::span<const Checkpoint> checkpoints);

  std::vector<ArrayInfo> arrays() const { return readers_.front().arrays(); }
  void read(const ArrayInfo& array, std::span<float> values);
  std::vector<float> read(const ArrayInfo& array);

 private:
  std::deque<SafetensorsReader> readers_;
};

// Fills `folder` with the mean weights, and with the shape and the tokenizer of the last checkpoint.
void write_mean_model(std::span<const Checkpoint> checkpoints, const Path& folder);

// All but a fine-tuning run's step 0, which it didn't train. They are oldest first.
inline std::span<const Checkpoint> worth_averaging(std::span<const Checkpoint> checkpoints) {
  return checkpoints.subspan(checkpoints.size() > 1 && checkpoints.front().step == 0 ? 1 : 0);
}

// Averages the newest `count` checkpoints into output_dir/ckpt-STEP, and returns that folder.
Path average_checkpoints(const Path& model_dir, int64_t count, const Path& output_dir);

}  // namespace nmt
