#include "checkpoint/tensor_files.h"

#include "checkpoint/safetensors.h"
#include "checkpoint/saved_model.h"

namespace nmt {
namespace {

template <typename Reader>
void read_from(Reader reader, const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    const ArrayInfo array{name, tensor.sizes().vec()};
    write_from_host(tensor, [&](std::span<float> values) { reader.read(array, values); });
  }
}

}  // namespace

NamedTensors weights_of(const Parameters& parameters) {
  NamedTensors tensors;
  for (const Parameter& parameter : parameters.all()) tensors.emplace_back(parameter.name, parameter.value);
  return tensors;
}

void write_tensors(const Path& path, const NamedTensors& tensors) {
  std::vector<ArrayInfo> arrays;
  for (const auto& [name, tensor] : tensors) arrays.push_back({name, tensor.sizes().vec()});
  SafetensorsWriter writer(path, arrays);
  for (const auto& entry : tensors)
    read_on_host(entry.second, [&](std::span<const float> values) { writer.append(values); });
  writer.finish();
}

void read_tensors(const Path& path, const NamedTensors& tensors) { read_from(SafetensorsReader(path), tensors); }

void load_weights(const Checkpoint& checkpoint, const Parameters& parameters) {
  read_from(SafetensorsReader(checkpoint.folder / kWeightsFile), weights_of(parameters));
  parameters.refresh_compute_copy();
}

void load_weights_to_translate(std::span<const Checkpoint> checkpoints, const Parameters& parameters) {
  read_from(SavedWeights(checkpoints), weights_of(parameters));
  parameters.refresh_compute_copy();
}

}  // namespace nmt
