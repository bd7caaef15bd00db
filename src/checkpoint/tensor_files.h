#pragma once

#include "checkpoint/store.h"
#include "nn/parameters.h"

// Between tensors and a checkpoint's files. Nothing here allocates tensor memory.
namespace nmt {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

NamedTensors weights_of(const Parameters& parameters);
void write_tensors(const Path& path, const NamedTensors& tensors);
void read_tensors(const Path& path, const NamedTensors& tensors);

void load_weights(const Checkpoint& checkpoint, const Parameters& parameters);

// See SavedWeights.
void load_weights_to_translate(std::span<const Checkpoint> checkpoints, const Parameters& parameters);

}  // namespace nmt
