#include "inference/trained_model.h"

#include "backend/precision.h"
#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "checkpoint/model_dir.h"
#include "checkpoint/tensor_files.h"
#include "model/allocation.h"
#include "runtime/gpu_failure.h"

namespace nmt {
namespace {

Device open_device_for(const Checkpoint& checkpoint, const RunOptions& options) {
  gpu_failure::set_checkpoint_note([folder = checkpoint.folder.string()] {
    return fmt::format("The checkpoint '{}' is unharmed, but any output is incomplete.", folder);
  });
  return Device(options.device);
}

}  // namespace

TrainedModel::TrainedModel(const Config& config, const RunOptions& options)
    : description(describe_trained_model(config, options)),
      checkpoint(description.checkpoint.value_or(Checkpoint{})),
      device(open_device_for(checkpoint, options)),
      model(description.config,
            {description.codec.source.vocabulary().size(), description.codec.target.vocabulary().size()},
            resolve_precision(config.device, device)) {
  device.limit_memory(config.device.memory_limit);
  if (!fits_in_memory([&] { allocate_model(model, device); })) {
    throw UserError("the model's weights ({}) don't fit in {}. Free some memory, or raise train.memory_limit.",
                    format_bytes(model.parameters().weight_bytes()), format_bytes(device.memory().limit()));
  }
  load_weights_to_translate({&checkpoint, 1}, model.parameters());
  checkpoint.release();
  log::info("Using '{}' on {}", checkpoint.folder.string(), device.name());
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
