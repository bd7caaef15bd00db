#pragma once

#include "checkpoint/safetensors.h"
#include "checkpoint/store.h"
#include "nn/parameters.h"

// Between tensors and a checkpoint's files. Nothing here allocates tensor memory.
namespace nmt {

using NamedTensors = std::vector<std::pair<std::string, StoredTensor>>;

// Those that are stored once, or the others.
NamedTensors weights_of(const Parameters& parameters, bool stored_once = false);
std::vector<ArrayInfo> arrays_of(const NamedTensors& tensors);
void write_tensors(const Path& path, const NamedTensors& tensors);

// These convert from whatever format the files have.
void read_tensors(const Path& path, const NamedTensors& tensors);
void load_weights(const Checkpoint& checkpoint, const Parameters& parameters);

// See SavedWeights. Where the checkpoints have no LoRA and the model has, its adapters are left
// as they are, and the rows of its new tokens are taken from their tables.
void load_weights_to_translate(std::span<const Checkpoint> checkpoints, const Parameters& parameters);

}  // namespace nmt
