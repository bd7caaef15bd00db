#include "run/averages.h"

#include <fmt/ranges.h>

#include <ranges>

#include "base/error.h"
#include "base/log.h"
#include "checkpoint/saved_model.h"
#include "run/model_dir.h"
#include "run/train_state.h"

namespace nmt {
namespace {

TrainState state_of(const Checkpoint& checkpoint) {
  return checkpoint.can_resume ? state_from_json_text(checkpoint.training_state, checkpoint.folder) : TrainState();
}

bool is_sound(const Path& checkpoint) {
  try {
    open_checkpoint(checkpoint);
    return true;
  } catch (const UserError&) {
    return false;
  }
}

}  // namespace

std::vector<Checkpoint> checkpoints_to_average(const Path& model_dir, int64_t count) {
  const TrainState run = state_of(open_checkpoint(model_dir, CheckpointUse::kDescribe));
  std::set<int64_t> outliving = best_steps(run.evaluations);
  outliving.insert(run.kept_steps.begin(), run.kept_steps.end());
  if (!exists(model_dir / kLockFile)) outliving.clear();  // Someone has chosen what this folder holds.
  const auto is_pruned = [&](int64_t step, int64_t after, int64_t before) {
    return step > after && step < before && !exists(checkpoint_folder(model_dir, step));
  };
  const int64_t stops = std::ssize(run.stop_steps);
  const std::vector<Checkpoint> newest = newest_checkpoints(model_dir, std::min(count, INT64_MAX - stops) + stops);
  std::vector<Checkpoint> chosen = {newest.back()};
  for (const Checkpoint& older : newest | std::views::reverse | std::views::drop(1)) {
    if (std::ssize(chosen) == count || older.step == 0) break;
    if (run.stop_steps.contains(older.step)) continue;
    const Checkpoint& next = chosen.back();
    const auto lies_between = [&](const EvalRecord& record) { return is_pruned(record.step, older.step, next.step); };
    if (outliving.contains(older.step) && (std::ranges::any_of(run.evaluations, lies_between) ||
                                           is_pruned(state_of(next).previous_checkpoint, older.step, next.step))) {
      log::info("Note: step {} is not averaged. It was kept for its score, and those after it are gone.", older.step);
      break;
    }
    chosen.push_back(older);
  }
  return {chosen.rbegin(), chosen.rend()};
}

Path average_checkpoints(const Path& model_dir, int64_t count, const Path& output_dir) {
  const std::vector<Checkpoint> checkpoints = checkpoints_to_average(model_dir, count);
  const int64_t last_step = checkpoints.back().step;
  Json origin;
  for (const Checkpoint& checkpoint : checkpoints) {
    origin["averaged_steps"].push_back(checkpoint.step);
    origin["checkpoints"].push_back(checkpoint.fingerprint);
  }
  // An average of the same steps that lacks this has the means of A and of B, and is made again.
  if (read_model_spec(checkpoints.back()).has_lora()) origin["joins_adapters"] = true;
  refuse_foreign_checkpoints(output_dir);
  const std::vector<int64_t> earlier = checkpoint_steps(output_dir);
  const auto origin_of = [&](int64_t step) {
    return parse_json(open_checkpoint(checkpoint_folder(output_dir, step), CheckpointUse::kDescribe).training_state);
  };
  if (is_same_file(model_dir, output_dir) || !kind_of_model_folder(output_dir).empty() ||
      !std::ranges::all_of(earlier, [&](int64_t step) { return origin_of(step).contains("averaged_steps"); }))
    throw UserError("'{}' holds checkpoints, which the average would mix with. Choose another folder.",
                    output_dir.string());
  Path folder = checkpoint_folder(output_dir, last_step);
  if (!exists(folder) || origin_of(last_step) != origin || !is_sound(folder)) {
    make_directories(output_dir);
    write_checkpoint(
        output_dir, last_step, origin.dump(),
        [&](const Path& scratch) {
          write_mean_model(checkpoints, read_usage(checkpoints.back().folder).options, scratch);
        },
        /*replaces=*/true);
  }
  for (const int64_t step : earlier) {  // An average of a later step would hide this one.
    if (step > last_step) set_aside(output_dir, checkpoint_folder(output_dir, step));
  }
  log::info("Averaged the checkpoints of these steps: {}. The average is '{}'.",
            fmt::join(origin["averaged_steps"].get<std::vector<int64_t>>(), ", "), folder.string());
  return folder;
}

}  // namespace nmt
