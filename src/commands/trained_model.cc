#include "commands/trained_model.h"

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "ops/precision.h"
#include "runtime/gpu_failure.h"
#include "train/checkpointing.h"
#include "train/model_setup.h"

namespace nmt {
namespace {

Device open_device_for(const Checkpoint& checkpoint, const RunOptions& options) {
  gpu_failure::set_checkpoint_note([folder = checkpoint.folder.string()] {
    return fmt::format("The checkpoint '{}' is unharmed, but any output is incomplete.", folder);
  });
  return Device(options);
}

}  // namespace

TrainedModel::TrainedModel(const Config& config, const RunOptions& options)
    : description(describe_trained_model(config, options)),
      checkpoint(description.checkpoint.value_or(Checkpoint{})),
      device(open_device_for(checkpoint, options)),
      model(description.config, description.codec.source.vocabulary().size(),
            description.codec.target.vocabulary().size(), settle_precision(config.train, device)) {
  device.limit_memory(config.train.memory_limit);
  if (!fits_in_memory([&] { allocate_model(model, device); })) {
    throw UserError("the model's weights ({}) don't fit in {}. Free some memory, or raise train.memory_limit.",
                    format_bytes(model.parameters().weight_bytes()), format_bytes(device.memory().limit()));
  }
  load_weights_to_translate({&checkpoint, 1}, model.parameters());
  log::info("Using '{}' on {}", checkpoint.folder.string(), device.name());
}

void log_split(int64_t /*failed_cost*/, int64_t new_limit) {
  log::info("Memory ran out; going on in batches of at most {}. No line is lost.", new_limit);
}

void refuse_overwriting(std::string_view option, const Path& output, std::vector<Path> inputs, const DataConfig& data) {
  for (const ValidationFiles& set : data.eval_sets) inputs.insert(inputs.end(), {set.files.source, set.files.target});
  for (const ParallelFiles& files : data.train_files) inputs.insert(inputs.end(), {files.source, files.target});
  for (const Path& input : inputs) {
    if (is_same_file(input, output) && is_regular_file(input))
      throw UserError("{} would overwrite the input '{}'. Choose another name.", option, input.string());
  }
}

}  // namespace nmt
