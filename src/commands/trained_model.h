#pragma once

#include "model/transformer.h"
#include "runtime/device.h"
#include "train/inputs.h"

namespace nmt {

// A checkpoint's weights on a device, with no gradients or optimizer.
struct TrainedModel {
  TrainedModel(const Config& config, const RunOptions& options);

  ModelDescription description;
  Checkpoint checkpoint;
  Device device;
  Transformer model;
};

// A SplitListener for the commands that use one.
void log_split(int64_t failed_cost, int64_t new_limit);

// Refuses to let `option` overwrite one of `inputs` or of the configuration's corpora.
void refuse_overwriting(std::string_view option, const Path& output, std::vector<Path> inputs, const DataConfig& data);

}  // namespace nmt
