#include "cli/commands/trained_model.h"

#include "backend/precision.h"
#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "checkpoint/best_checkpoint.h"
#include "checkpoint/saved_model.h"
#include "checkpoint/saved_weights.h"
#include "checkpoint/tensor_files.h"
#include "model/allocation.h"
#include "run/model_dir.h"
#include "runtime/gpu_failure.h"
#include "text/pipeline_files.h"

namespace nmt {
namespace {

Device open_device_for(const Checkpoint& checkpoint, const RunOptions& options) {
  gpu_failure::set_checkpoint_note([folder = checkpoint.folder.string()] {
    return fmt::format("The checkpoint '{}' is unharmed, but any output is incomplete.", folder);
  });
  return Device(options.device);
}

// Matrices that are stored in less than float32 stay so, unless memory is plentiful: the numbers are the same either
// way. Only a configuration that freezes nothing has train.frozen_weights round the others, since a run's own would
// round what that run has trained.
void choose_storage_to_translate(Parameters& parameters, const Checkpoint& checkpoint, const Config& config,
                                 int64_t limit) {
  const SavedWeights saved({&checkpoint, 1}, SavedWeights::View::kAsStored);
  const NumberFormat wanted = config.params.optimizer.storage.frozen_weights;
  const bool rounds = wanted != NumberFormat::kFloat32 && checkpoint.frozen_file.empty() &&
                      config.batching.stages.front().freeze_layers.empty() &&
                      !config.model(read_model_spec(checkpoint).without_lora()).has_lora();
  if (rounds) log::info("Note: the weights are rounded, as train.frozen_weights asks.");
  const int64_t plain_bytes = parameters.weight_bytes();
  if (!rounds && plain_bytes < limit / 3) return;
  parameters.choose_storage([&](const Parameter& matrix) {
    if (rounds && matrix.adapted_blocks.empty()) return WeightStorage{wanted, true};
    const NumberFormat format = saved.stored_format(matrix.name).value_or(NumberFormat::kFloat32);
    const bool is_narrow = format == NumberFormat::kBfloat16 || format == NumberFormat::kInt8;
    return WeightStorage{is_narrow ? format : NumberFormat::kFloat32, is_narrow || plain_bytes > limit / 4 * 3};
  });
}

void load_to_translate(Transformer& model, const Checkpoint& checkpoint, const Config& config, const Device& device,
                       int64_t share_of_memory) {
  choose_storage_to_translate(model.parameters(), checkpoint, config, share_of_memory);
  if (!fits_in_memory([&] { allocate_model(model, device); })) {
    throw UserError(
        "the model's weights ({}) don't fit in {}. Free some memory, or raise train.memory_limit. Or round them: leave "
        "out --config, and add --set train.frozen_weights=16bit or int8.",
        format_bytes(model.parameters().weight_bytes()), format_bytes(share_of_memory));
  }
  load_weights_to_translate({&checkpoint, 1}, model.parameters());
  checkpoint.release();
  log::info("Using '{}' on {}", checkpoint.folder.string(), device.name());
}

}  // namespace

TrainedModel::TrainedModel(const Config& config, const RunOptions& options)
    : description(describe_trained_model(config, options)),
      checkpoint(description.checkpoint.value_or(Checkpoint{})),
      device(open_device_for(checkpoint, options)),
      model(description.config, description.vocabulary(), resolve_precision(config.device, device)) {
  device.limit_memory(config.device.memory_limit);
  const int64_t share = device.memory().limit() / (1 + std::ssize(options.ensemble));
  load_to_translate(model, checkpoint, config, device, share);
  for (const Path& path : options.ensemble) {
    const Checkpoint other = open_best_checkpoint(path, options.wants_latest);
    const ModelSpec spec = read_model_spec(other);
    const TextPipeline pipeline = read_pipeline(other.folder);
    const TextPipeline& first = description.pipeline;
    if (pipeline.source != first.source || pipeline.target != first.target ||
        pipeline.source_controls != first.source_controls ||
        spec.decoder_start_token != model.spec().decoder_start_token) {
      throw UserError(
          "'{}' and '{}' have different tokens, so they can't be an ensemble. Train the second with the first's "
          "subwords, as data.subwords.model, or with its vocabularies.",
          checkpoint.folder.string(), other.folder.string());
    }
    models.members.push_back(&others.emplace_back(spec, model.vocabulary(), model.parameters().type()));
    load_to_translate(others.back(), other, config, device, share);
  }
}

void log_split(int64_t /*failed_cost*/, int64_t new_limit) {
  log::info("Memory ran out; going on in batches of at most {}. No line is lost.", new_limit);
}

OutputFile::OutputFile(std::string_view option, const Path& path, std::vector<Path> inputs, const Config& config,
                       const Checkpoint& checkpoint) {
  inputs.insert(inputs.end(), config.named_files.begin(), config.named_files.end());
  std::error_code pruned;
  for (const auto& entry : std::filesystem::directory_iterator(checkpoint.folder, pruned)) {
    if (entry.is_regular_file(pruned) && entry.hard_link_count(pruned) > 1) inputs.push_back(entry.path());
  }
  refuse_overwriting(option, path, inputs);
  file_ = std::make_unique<File>(path, File::Mode::kAppend);
}

void OutputFile::write(std::string_view text) {
  if (!std::exchange(is_emptied_, true) && file_->path() != "-" && is_regular_file(file_->path()))
    resize_file(file_->path(), 0);
  file_->write(text);
}

}  // namespace nmt
