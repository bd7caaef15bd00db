#include "train/disk_space.h"

#include "base/error.h"
#include "base/log.h"

namespace nmt {
namespace {

// In floating point, since the limits may be huge.
double most_saves(const Config& config, bool with_eval) {
  const auto count = [&](const Period& period) {
    const std::optional<double> end =
        period.in_epochs ? config.train.max_epochs : std::optional<double>(config.train.max_step);
    return end ? *end / period.amount : HUGE_VAL;
  };
  return 1 + std::floor(count(config.train.save_checkpoints)) +
         (with_eval ? 1 + std::floor(count(config.eval.interval)) : 0);
}

}  // namespace

void check_disk_space(const Config& config, bool with_eval, const CheckpointSizes& sizes, int64_t checkpoints_there,
                      int64_t free_bytes) {
  const int64_t frozen = sizes.has_frozen_file ? 0 : sizes.frozen;
  if (free_bytes < frozen + sizes.each) {
    throw UserError(
        "saving a checkpoint takes {}, but the disk of '{}' has only {} free. Free some space, or choose another "
        "model_dir.",
        format_bytes(frozen + sizes.each), config.model_dir.string(), format_bytes(free_bytes));
  }
  // Besides those that are kept, there are the best and the one that is being written.
  const double saves = most_saves(config, with_eval);
  const double checkpoints =
      std::min(saves, static_cast<double>(config.train.keep_checkpoint_max) + (with_eval ? 2 : 1));
  const double exports = with_eval && config.eval.export_on_best
                             ? std::min(saves, static_cast<double>(config.eval.max_exports_to_keep) + 1)
                             : 0;
  const int64_t trainable_copy = sizes.frozen + sizes.own_weights;
  const double need =
      static_cast<double>(frozen + (config.train.average_last_checkpoints > 0 ? trainable_copy : 0)) +
      std::max(1.0, checkpoints - static_cast<double>(checkpoints_there)) * static_cast<double>(sizes.each) +
      exports * static_cast<double>(config.eval.export_format == ExportFormat::kPeft
                                        ? sizes.own_weights
                                        : trainable_copy + sizes.whole_model);
  if (need <= static_cast<double>(free_bytes)) return;
  log::warning(
      "this run may need {} more on disk, at {} a checkpoint, and only {} is free. Free some space, or lower "
      "train.keep_checkpoint_max{}.",
      format_bytes(static_cast<int64_t>(std::min(need, 0x1p62))), format_bytes(sizes.each), format_bytes(free_bytes),
      exports > 0 ? " and eval.max_exports_to_keep" : "");
}

}  // namespace nmt
