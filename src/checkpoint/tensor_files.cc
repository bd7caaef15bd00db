#include "checkpoint/tensor_files.h"

#include "checkpoint/saved_weights.h"

namespace nmt {
namespace {

template <typename Reader>
void read_from(Reader& reader, const std::string& name, const StoredTensor& tensor) {
  const ArrayInfo array{name, tensor.values.sizes().vec()};
  write_from_host(tensor, [&](int64_t first, std::span<float> values) { reader.read(array, values, first); });
}

}  // namespace

NamedTensors weights_of(const Parameters& parameters, bool stored_once) {
  NamedTensors tensors;
  for (const Parameter& parameter : parameters.all()) {
    if (parameter.storage.is_stored_once == stored_once) tensors.emplace_back(parameter.name, parameter.stored());
  }
  return tensors;
}

std::vector<ArrayInfo> arrays_of(const NamedTensors& tensors) {
  std::vector<ArrayInfo> arrays;
  for (const auto& [name, tensor] : tensors) arrays.push_back({name, tensor.values.sizes().vec(), tensor.format()});
  return arrays;
}

void write_tensors(const Path& path, const NamedTensors& tensors) {
  SafetensorsWriter writer(path, arrays_of(tensors));
  for (const auto& entry : tensors)
    read_bytes_on_host(entry.second, [&](std::string_view bytes) { writer.append_bytes(bytes); });
  writer.finish();
}

void read_tensors(const Path& path, const NamedTensors& tensors) {
  SafetensorsReader reader(path);
  for (const auto& [name, tensor] : tensors) read_from(reader, name, tensor);
}

void load_weights(const Checkpoint& checkpoint, const Parameters& parameters) {
  SavedWeights saved({&checkpoint, 1}, SavedWeights::View::kToTrainOn);
  for (const Parameter& parameter : parameters.all()) read_from(saved, parameter.name, parameter.stored());
  parameters.refresh_compute_copy();
}

void load_weights_to_translate(std::span<const Checkpoint> checkpoints, const Parameters& parameters) {
  const bool has_lora = read_model_spec(checkpoints.back()).has_lora();
  // The mean of several adapters has too high a rank for the model's own, so it goes into the weights.
  const bool merges = has_lora && checkpoints.size() > 1;
  SavedWeights saved(checkpoints, merges ? SavedWeights::View::kMerged : SavedWeights::View::kAsStored);
  for (const Parameter& parameter : parameters.all()) {
    if (!has_lora && parameter.name.ends_with(kLoraRows)) {
      const Parameter& table = parameters.at(beside(parameter.name, "weight"));
      write_from_host(parameter.value, [&](int64_t first, std::span<float> values) {
        saved.read({table.name, table.shape}, values, table.size() - table.shape[1] - parameter.size() + first);
      });
    } else if (merges && !parameter.adapted_blocks.empty()) {
      write_from_host(parameter.stored(), [](int64_t, std::span<float> values) { std::ranges::fill(values, 0); });
    } else if (has_lora || parameter.adapted_blocks.empty()) {
      read_from(saved, parameter.name, parameter.stored());
    }
  }
  parameters.refresh_compute_copy();
}

}  // namespace nmt
