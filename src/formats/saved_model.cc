#include "formats/saved_model.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "formats/codec_files.h"

namespace nmt {

ModelConfig read_model_config(const Checkpoint& checkpoint) {
  return model_from_yaml(read_file(checkpoint.folder / kModelConfigFile, kMaxYamlBytes));
}

SavedWeights::SavedWeights(std::span<const Checkpoint> checkpoints) {
  for (const Checkpoint& checkpoint : checkpoints)
    readers_.emplace_back(checkpoint.folder / (exists(checkpoint.folder / kAverageFile) ? kAverageFile : kWeightsFile));
}

void SavedWeights::read(const ArrayInfo& array, std::span<float> values) {
  if (readers_.size() == 1) return readers_.front().read(array, values);
  std::vector<double> sums(values.size());
  for (SafetensorsReader& reader : readers_) {
    reader.read(array, values);
    std::ranges::transform(sums, values, sums.begin(), std::plus<>());
  }
  std::ranges::transform(sums, values.begin(),
                         [&](double sum) { return static_cast<float>(sum / static_cast<double>(readers_.size())); });
}

std::vector<float> SavedWeights::read(const ArrayInfo& array) {
  std::vector<float> values(array.size());
  read(array, values);
  return values;
}

void write_mean_model(std::span<const Checkpoint> checkpoints, const Path& folder) {
  const TextCodec codec = read_codec(checkpoints.back().folder);
  const ModelConfig model = read_model_config(checkpoints.back());
  for (const Checkpoint& other : checkpoints.first(checkpoints.size() - 1)) {
    require_same_shape(model, read_model_config(other), other.folder.string());
    if (const TextCodec theirs = read_codec(other.folder);
        theirs.source != codec.source || theirs.target != codec.target)
      throw UserError("'{}' has another vocabulary than the last checkpoint. Move it away.", other.folder.string());
  }
  SavedWeights weights(checkpoints);
  SafetensorsWriter writer(folder / kWeightsFile, weights.arrays());
  for (const ArrayInfo& array : weights.arrays()) writer.append(weights.read(array));
  writer.finish();
  write_file(folder / kModelConfigFile, model_to_yaml(model));
  write_codec(codec, folder);
}

Path average_checkpoints(const Path& model_dir, int64_t count, const Path& output_dir) {
  const std::vector<Checkpoint> newest = newest_checkpoints(model_dir, count);
  const auto checkpoints = worth_averaging(newest);
  std::vector<int64_t> steps;
  std::ranges::transform(checkpoints, std::back_inserter(steps), &Checkpoint::step);

  refuse_foreign_checkpoints(output_dir);
  const std::vector<int64_t> earlier = checkpoint_steps(output_dir);
  const auto is_average = [&](int64_t step) {
    return parse_json(open_checkpoint(checkpoint_folder(output_dir, step)).training_state).contains("averaged_steps");
  };
  if (is_same_file(model_dir, output_dir) || !std::ranges::all_of(earlier, is_average))
    throw UserError("'{}' holds checkpoints, which the average would mix with. Choose another folder.",
                    output_dir.string());

  // Earlier averages of a later step would hide this one, and one of this step has its name.
  for (const int64_t step : earlier) {
    if (step >= steps.back()) remove_checkpoint(output_dir, step);
  }
  make_directories(output_dir);
  write_checkpoint(output_dir, steps.back(), Json{{"averaged_steps", steps}}.dump(),
                   [&](const Path& folder) { write_mean_model(checkpoints, folder); });
  Path folder = checkpoint_folder(output_dir, steps.back());
  log::info("Averaged the checkpoints of step(s) {} into '{}'.", fmt::join(steps, ", "), folder.string());
  return folder;
}

}  // namespace nmt
