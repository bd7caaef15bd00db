#include "checkpoint/saved_model.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "checkpoint/model_description.h"
#include "text/pipeline_files.h"

namespace nmt {

void write_mean_model(std::span<const Checkpoint> checkpoints, const TranslateOptions& options, const Path& folder,
                      bool merges) {
  const TextPipeline pipeline = read_pipeline(checkpoints.back().folder);
  ModelSpec model = read_model_spec(checkpoints.back());
  for (const Checkpoint& other : checkpoints.first(checkpoints.size() - 1)) {
    require_same_shape(model, read_model_spec(other), other.folder.string());
    require_same_lora(model, read_model_spec(other), other.folder.string());
    if (const TextPipeline theirs = read_pipeline(other.folder);
        theirs.source != pipeline.source || theirs.target != pipeline.target)
      throw UserError("'{}' has another vocabulary than the last checkpoint. Move it away.", other.folder.string());
  }
  if (model.lora.rank * std::ssize(checkpoints) > kHighestLoraRank) merges = true;
  const Path& frozen = checkpoints.back().frozen_file;
  const bool copies_frozen =
      !merges && !frozen.empty() &&
      std::ranges::all_of(checkpoints, [&](const Checkpoint& each) { return each.frozen_file == frozen; });
  SavedWeights weights(checkpoints, merges ? SavedWeights::View::kMerged : SavedWeights::View::kAsStored);
  std::vector<ArrayInfo> arrays = weights.arrays();
  if (copies_frozen) {
    std::erase_if(arrays, [&](const ArrayInfo& array) { return weights.is_frozen(array.name); });
    copy_file(frozen, folder / kFrozenFile);
    File(folder / kFrozenFile, File::Mode::kAppend).sync();
  }
  SafetensorsWriter writer(folder / kWeightsFile, arrays);
  for (const ArrayInfo& array : arrays) weights.append_to(writer, array);
  writer.finish();
  model.lora = weights.lora();
  ModelUsage usage = read_usage(checkpoints.back().folder);
  usage.options = options;
  if (merges && model.has_lora()) usage.origin.is_unchanged = false;
  write_description(merges ? model.without_lora() : model, pipeline, usage, folder);
}

void write_imported_model(const Path& output_dir, const ModelSpec& model, const TextPipeline& pipeline,
                          const ModelUsage& usage, const std::function<void(const Path&)>& write_weights) {
  make_directories(output_dir);
  write_checkpoint(output_dir, 0, "{}", [&](const Path& folder) {
    write_weights(folder / kWeightsFile);
    write_description(model, pipeline, usage, folder);
  });
  log::info("Imported {} + {} layers of width {}, with vocabularies of {} and {}, into '{}'.", model.encoder.num_layers,
            model.decoder.num_layers, model.decoder.num_units, format_count(pipeline.vocabulary().source),
            format_count(pipeline.vocabulary().target), output_dir.string());
}

}  // namespace nmt
