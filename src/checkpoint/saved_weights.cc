#include "checkpoint/saved_weights.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/liveness.h"

namespace nmt {

ModelSpec read_model_spec(const Checkpoint& checkpoint) {
  return model_from_yaml(read_file(checkpoint.folder / kModelConfigFile, kMaxSettingsBytes));
}

SavedWeights::SavedWeights(std::span<const Checkpoint> checkpoints, View view) : view_(view) {
  for (const Checkpoint& checkpoint : checkpoints) {
    const bool takes_average = view != View::kToTrainOn && exists(checkpoint.folder / kAverageFile);
    files_.push_back(
        {std::make_unique<SafetensorsReader>(checkpoint.folder / (takes_average ? kAverageFile : kWeightsFile)),
         checkpoint.frozen_file.empty() ? nullptr : std::make_unique<SafetensorsReader>(checkpoint.frozen_file)});
  }
  ModelSpec model = read_model_spec(checkpoints.back());
  if (!model.has_lora()) return;
  model.lora.rank *= std::ssize(checkpoints);  // So its scale divides by their number.
  lora_ = model.lora;
  for (const TensorSpec& tensor : tensors_of(model, {})) {
    if (!tensor.is_base) lora_tensors_[tensor.name] = tensor;
  }
}

const TensorSpec* SavedWeights::find_factor(const std::string& name) const {
  const auto found = lora_tensors_.find(name);
  return found != lora_tensors_.end() && !found->second.adapted_blocks.empty() ? &found->second : nullptr;
}

std::vector<ArrayInfo> SavedWeights::arrays() const {
  std::vector<ArrayInfo> all = files_.front().own->arrays();
  if (files_.front().frozen) std::ranges::copy(files_.front().frozen->arrays(), std::back_inserter(all));
  std::erase_if(all, [&](const ArrayInfo& array) { return hides_lora() && lora_tensors_.contains(array.name); });
  for (ArrayInfo& array : all) {
    array.format = NumberFormat::kFloat32;
    if (const TensorSpec* factor = find_factor(array.name)) array.shape = factor->shape;
  }
  return all;
}

std::optional<NumberFormat> SavedWeights::stored_format(const std::string& name) const {
  const ArrayInfo* array = files_.front().holding(name).find(name);
  return array != nullptr ? std::optional(array->format) : std::nullopt;
}

void SavedWeights::read_one(const Files& files, const ArrayInfo& array, std::span<float> values, int64_t first) {
  liveness::tick();
  files.holding(array.name).read(array, values, first);
  if (view_ != View::kToTrainOn && std::ranges::count_if(values, [](float value) { return !std::isfinite(value); }) > 0)
    throw Diverged("a weight of {} is not a number: this model has diverged. Use an earlier checkpoint.", array.name);
}

void SavedWeights::read_stored(const ArrayInfo& array, std::span<float> values, int64_t first) {
  if (files_.size() == 1) return read_one(files_.front(), array, values, first);
  std::vector<double> sums(values.size());
  for (const Files& files : files_) {
    read_one(files, array, values, first);
    std::ranges::transform(sums, values, sums.begin(), std::plus<>());
  }
  std::ranges::transform(sums, values.begin(),
                         [&](double sum) { return static_cast<float>(sum / static_cast<double>(files_.size())); });
}

// The checkpoints take turns: in A with their rows for one map, and in B with their part of a row.
std::vector<float> SavedWeights::read_factor(const TensorSpec& factor) {
  const int64_t count = std::ssize(files_);
  const bool is_a = factor.name.ends_with(kLoraA);
  ArrayInfo stored{factor.name, factor.shape};
  stored.shape[is_a ? 0 : 1] /= count;
  const int64_t run = is_a ? stored.size() / factor.hidden_blocks : stored.width();
  std::vector<float> joined(factor.size());
  std::vector<float> own(stored.size());
  for (int64_t turn = 0; turn < count; ++turn) {
    read_one(files_[turn], stored, own, 0);
    for (int64_t at = 0; at < stored.size(); at += run) std::copy_n(&own[at], run, &joined[at * count + turn * run]);
  }
  return joined;
}

void SavedWeights::add_adapter(const ArrayInfo& weight, std::span<float> values, int64_t first) {
  const TensorSpec& of_a = lora_tensors_.at(beside(weight.name, kLoraA));
  const TensorSpec& of_b = lora_tensors_.at(beside(weight.name, kLoraB));
  const std::vector<float> a = read_factor(of_a);
  const std::vector<float> b = read_factor(of_b);
  const std::vector<int64_t>& blocks = of_b.adapted_blocks;
  const int64_t outputs = of_b.shape[0] / std::ssize(blocks);
  const int64_t width = of_a.shape[1];
  for (int64_t at = 0; at + width <= std::ssize(values); at += width) {
    const int64_t row = (first + at) / width;
    const int64_t map = std::ranges::find(blocks, row / outputs) - blocks.begin();
    for (int64_t i = 0; i < lora_.rank && map < std::ssize(blocks); ++i) {
      const float factor = lora_.scale() * b[(map * outputs + row % outputs) * lora_.rank + i];
      const float* from = &a[(map * lora_.rank + i) * width];
      for (int64_t column = 0; column < width; ++column) values[at + column] += factor * from[column];
    }
  }
}

void SavedWeights::add_new_rows(const ArrayInfo& table, std::span<float> values, int64_t first) {
  const TensorSpec& tensor = lora_tensors_.at(beside(table.name, kLoraRows));
  std::vector<float> rows(tensor.size());
  read_stored({tensor.name, tensor.shape}, rows, 0);
  const int64_t start = table.size() - table.width() - std::ssize(rows);
  for (int64_t at = std::max(first, start); at < std::min(first + std::ssize(values), start + std::ssize(rows)); ++at)
    values[at - first] = rows[at - start];
}

void SavedWeights::read(const ArrayInfo& array, std::span<float> values, int64_t first) {
  if (const TensorSpec* factor = find_factor(array.name); factor != nullptr && files_.size() > 1) {
    std::ranges::copy_n(read_factor(*factor).begin() + first, std::ssize(values), values.begin());
    return;
  }
  read_stored(array, values, first);
  if (!hides_lora() || !array.name.ends_with("/weight")) return;
  if (view_ == View::kMerged && lora_tensors_.contains(beside(array.name, kLoraA))) add_adapter(array, values, first);
  if (lora_tensors_.contains(beside(array.name, kLoraRows))) add_new_rows(array, values, first);
}

std::vector<float> SavedWeights::read(const ArrayInfo& array) {
  std::vector<float> values(array.size());
  const int64_t chunk = numbers_in_a_chunk(array.width());
  for (int64_t first = 0; first < array.size(); first += chunk)
    read(array, std::span(values).subspan(first, std::min(chunk, array.size() - first)), first);
  return values;
}

void SavedWeights::append_to(SafetensorsWriter& writer, const ArrayInfo& array) {
  std::vector<float> values;
  for (int64_t first = 0; first < array.size(); first += std::ssize(values)) {
    values.resize(std::min(numbers_in_a_chunk(array.width()), array.size() - first));
    read(array, values, first);
    writer.append(values);
  }
}

}  // namespace nmt
