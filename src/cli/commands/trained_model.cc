#include "cli/commands/trained_model.h"

#include "backend/precision.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "runtime/gpu_failure.h"

namespace nmt {
namespace {

std::vector<ModelDescription> describe_members(const Config& config, const RunOptions& options) {
  std::vector<ModelDescription> members = {describe_trained_model(config, options)};
  for (const Path& path : options.ensemble)
    members.push_back(describe_model(open_model(path, config, options.wants_latest)));
  return members;
}

// A run may prune a checkpoint at any time, and may link its files, so only their sizes and times of writing count.
uint64_t stamp_of(const std::vector<ModelDescription>& members) {
  uint64_t stamp = 0;
  std::error_code pruned;
  for (const ModelDescription& member : members) {
    for (const auto& file :
         std::filesystem::directory_iterator(member.checkpoint.value_or(Checkpoint{}).folder, pruned))
      stamp += derive_key(file.file_size(pruned), file.last_write_time(pruned).time_since_epoch().count());
  }
  return stamp;
}

Device open_device_for(const Checkpoint& checkpoint, const RunOptions& options) {
  gpu_failure::set_checkpoint_note([folder = checkpoint.name()] {
    return fmt::format("The checkpoint '{}' is unharmed, but any output is incomplete.", folder);
  });
  return Device(options.device);
}

// Only a configuration that freezes nothing has train.frozen_weights round the weights, since a run's own would round
// what that run has trained.
LoadOptions prepare_to_load(const Config& config, const ModelSpec& model, const Checkpoint& checkpoint,
                            Device& device) {
  LoadOptions options{resolve_precision(config.device, device)};
  device.limit_memory(config.device.memory_limit);
  if (config.batching.stages.front().freeze_layers.empty() && !config.model(model.without_lora()).has_lora())
    options.rounding = config.params.optimizer.storage.frozen_weights;
  if (options.rounding != NumberFormat::kFloat32 && checkpoint.frozen_file.empty())
    log::info("Note: the weights are rounded, as train.frozen_weights asks.");
  return options;
}

}  // namespace

TrainedModel::TrainedModel(const Config& config, const RunOptions& options)
    : TrainedModel(config, options, describe_members(config, options)) {}

TrainedModel::TrainedModel(const Config& config, const RunOptions& options,
                           const std::vector<ModelDescription>& members)
    : checkpoint(members.front().checkpoint.value_or(Checkpoint{})),
      stamp(stamp_of(members)),
      device(open_device_for(checkpoint, options)),
      model(members, device, prepare_to_load(config, members.front().spec, checkpoint, device)) {
  for (const ModelDescription& member : members)
    log::info("Using '{}' on {}", member.checkpoint.value_or(checkpoint).name(), device.name());
}

BatchLimit TrainedModel::batch_for(const InferConfig& config, const TranslateOptions& options) const {
  if (!device.gpu() || !config.batch_is_default) return config.batch;
  const MemoryPool& memory = device.memory();
  const int64_t tokens =
      std::max(config.batch.size, model.batch_tokens(options, memory.limit() - memory.stats().live_bytes));
  log::info("Translating up to {} tokens at a time.", format_count(tokens));
  return {tokens};
}

Config load_config_to_translate(const Arguments& given) {
  Config config = load_config_of_model(given.sources, given.run);
  InferConfig& infer = config.infer;
  infer.is_glossary_an_option = given.has("glossary");
  infer.is_memory_an_option = given.has("translation_memory");
  if (infer.is_glossary_an_option) config.named_files.push_back(infer.glossary = given.path("glossary"));
  if (infer.is_memory_an_option) infer.translation_memory = given.paths("translation_memory");
  config.named_files.insert(config.named_files.end(), infer.translation_memory.begin(), infer.translation_memory.end());
  return config;
}

void log_split(int64_t /*failed_cost*/, int64_t new_limit) {
  log::info("Memory ran out; going on in batches of at most {}. No line is lost.", new_limit);
}

}  // namespace nmt
