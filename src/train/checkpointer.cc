#include "train/checkpointer.h"

#include "base/log.h"
#include "checkpoint/model_description.h"
#include "checkpoint/saved_model.h"
#include "checkpoint/tensor_files.h"
#include "run/model_dir.h"
#include "runtime/gpu_failure.h"
#include "text/pipeline_files.h"
#include "train/disk_space.h"

namespace nmt {
namespace {

std::string name_newest(const Path& model_dir, int64_t last_good_step) {
  for (const int64_t step : checkpoint_steps(model_dir)) {
    if (step <= last_good_step)
      return fmt::format("The last good checkpoint is '{}'.", checkpoint_folder(model_dir, step).string());
  }
  return "No good checkpoint was saved.";
}

using StepCounts = std::map<std::string, int64_t>;

StepCounts step_counts_of(const TrainableModel& trainable) {
  StepCounts counts;
  for (const auto& [group, own] : trainable.optimizer().state()) counts[group] = own.steps;
  return counts;
}

// Formats 1 and 2 have one count for a layer whose sublayers have all made as many steps.
std::optional<int64_t> steps_of(const std::string& group, const StepCounts& counts) {
  const bool is_in_layer = !counts.contains(group) && group.find("/layers/") != std::string::npos;
  const auto found = counts.find(is_in_layer ? group.substr(0, group.rfind('/')) : group);
  return found == counts.end() ? std::nullopt : std::optional(found->second);
}

StoredTensor unpadded(const Parameter& parameter, const StoredTensor& moment) {
  const int64_t scales = count_scales(moment.format(), parameter.size(), parameter.size());
  return {parameter.view_of(moment.values), scales > 0 ? moment.scales.narrow(0, 0, scales) : Tensor()};
}

// Named by parameter, so that the files don't depend on the layout of the flat buffers.
NamedTensors moments_of(const TrainableModel& trainable, const StepCounts& counts) {
  NamedTensors tensors;
  for (const auto& [group, state] : trainable.optimizer().state()) {
    if (!steps_of(group, counts)) continue;
    for (const auto& [parameter, first, second] : state.moments) {
      tensors.emplace_back(parameter->name + (second.defined() ? "/adam_m" : "/muon_m"), unpadded(*parameter, first));
      if (second.defined()) tensors.emplace_back(parameter->name + "/adam_v", unpadded(*parameter, second));
    }
  }
  return tensors;
}

NamedTensors average_of(const TrainableModel& trainable) {
  NamedTensors tensors;
  for (const Parameter& parameter : trainable.model().parameters().all()) {
    if (parameter.storage.is_plain()) tensors.emplace_back(parameter.name, trainable.average()->of(parameter));
  }
  return tensors;
}

// The name of the file that a resumed checkpoint has in this model_dir, if that still holds the right tensors.
std::string reusable_frozen_file(const TrainingInputs& inputs, const Parameters& parameters) {
  if (inputs.start != Start::kResume) return "";
  const Path& file = inputs.resumed_checkpoint()->frozen_file;
  if (file.empty() || !is_same_file(file.parent_path(), inputs.model_dir.path())) return "";
  const SafetensorsReader reader(file);
  size_t count = 0;
  for (const Parameter& parameter : parameters.all()) {
    if (!parameter.storage.is_stored_once) continue;
    const ArrayInfo* array = reader.find(parameter.name);
    if (array == nullptr || array->format != parameter.storage.format) return "";
    ++count;
  }
  return count == reader.arrays().size() ? file.filename().string() : "";
}

}  // namespace

void name_checkpoint_if_gpu_fails(const Path& model_dir, int64_t last_good_step) {
  gpu_failure::set_checkpoint_note([=] { return name_newest(model_dir, last_good_step); });
}

Checkpointer::Checkpointer(const TrainingSetup& setup, const TrainableModel& trainable, TrainState& state)
    : setup_(setup),
      trainable_(trainable),
      state_(state),
      model_dir_(setup.inputs.model_dir),
      last_seen_at_(setup.config.model_dir),
      trusted_step_(state.overflows_in_a_row == 0 ? state.step : 0),
      frozen_file_(reusable_frozen_file(setup.inputs, trainable.model().parameters())) {
  if (setup.inputs.start == Start::kResume) saved_step_ = state.step;
  name_checkpoint_if_gpu_fails(last_seen_at_, last_good_step());
}

void Checkpointer::check_folder() {
  if (!setup_.workers.is_rank_zero() || model_dir_.path() == last_seen_at_) return;
  log::warning("'{}' was moved, so the run goes on in '{}'.", last_seen_at_.string(), model_dir_.path().string());
  last_seen_at_ = model_dir_.path();
}

void Checkpointer::write_new() {
  if (!trainable_.has_finite_weights())
    throw Diverged("training diverged by step {}: a weight is no longer a number, so nothing was saved.", state_.step);
  if (saved_step_ && !state_.stop_steps.contains(*saved_step_)) state_.previous_checkpoint = *saved_step_;
  std::erase_if(state_.stop_steps,
                [&](int64_t step) { return step != state_.step && !exists(checkpoint_folder(last_seen_at_, step)); });
  try {
    write_files();
  } catch (const RunError&) {
    if (model_dir_.path() == last_seen_at_) throw;
    check_folder();
    write_files();
  }
  saved_step_ = state_.step;
}

void Checkpointer::save(bool is_stop) {
  check_folder();
  name_checkpoint_if_gpu_fails(last_seen_at_, last_good_step());
  if (!setup_.workers.is_rank_zero()) return;
  const Path folder = checkpoint_folder(last_seen_at_, state_.step);
  if (state_.step == 0 && !saved_step_ && exists(folder)) return;  // An imported model.
  if (!is_stop) state_.stop_steps.erase(state_.step);
  if (saved_step_ == state_.step) {
    replace_training_state(folder, to_json_text(state_));
  } else {
    if (is_stop) state_.stop_steps.insert(state_.step);
    write_new();
  }
  may_have_surplus_ = true;
}

void Checkpointer::set_length_penalty(int64_t step, double penalty) {
  check_folder();
  if (!setup_.workers.is_rank_zero()) return;
  const Path folder = checkpoint_folder(last_seen_at_, step);
  ModelUsage usage = exists(folder / kUsageFile) ? read_usage(folder) : setup_.inputs.model.usage;
  usage.options.length_penalty = penalty;
  replace_checkpoint_file(folder, kUsageFile, [&] { write_usage(usage, folder); });
}

void Checkpointer::prune() {
  // A run that may be diverging mustn't push the good checkpoints out.
  if (state_.overflows_in_a_row > 0 || state_.evaluation_due || !std::exchange(may_have_surplus_, false)) return;
  check_folder();
  std::vector<EvalRecord> left = state_.evaluations;
  const std::vector<int64_t> steps = checkpoint_steps(last_seen_at_);
  std::erase_if(left, [&](const EvalRecord& record) {
    return !std::ranges::binary_search(steps, record.step, std::greater<>());
  });
  std::set<int64_t> spared = state_.kept_steps;
  if (const EvalRecord* best = best_evaluation(left, state_.deciding_metric)) spared.insert(best->step);
  prune_checkpoints(last_seen_at_, setup_.config.train.keep_checkpoint_max, spared, state_.stop_steps);
}

void Checkpointer::set_aside_later() const {
  if (!setup_.workers.is_rank_zero()) return;
  const bool starts_here = exists(checkpoint_folder(model_dir_.path(), state_.step));
  set_aside_checkpoints_after(model_dir_.path(), state_.step);
  set_aside_results_after(model_dir_.path(), starts_here ? state_.step : -1);
}

void Checkpointer::set_aside_diverged() const {
  if (setup_.workers.is_rank_zero()) set_aside_checkpoints_after(model_dir_.path(), last_good_step());
}

int64_t Checkpointer::last_good_step() const {
  const int64_t step = state_.overflows_in_a_row == 0 ? state_.step : std::max(state_.last_good_step, trusted_step_);
  return is_current_step_bad_ ? std::min(step, std::max<int64_t>(0, state_.step - 1)) : step;
}

std::string Checkpointer::name_last_good() const { return name_newest(model_dir_.path(), last_good_step()); }

void Checkpointer::check_disk_space() const {
  if (!setup_.workers.is_rank_zero()) return;
  const Parameters& parameters = trainable_.model().parameters();
  CheckpointSizes sizes{.whole_model = parameters.count() * int64_t{sizeof(float)}};
  for (const ArrayInfo& array : arrays_of(weights_of(parameters, /*stored_once=*/true))) sizes.frozen += array.bytes();
  for (const ArrayInfo& array : arrays_of(weights_of(parameters))) {
    sizes.each += array.bytes() * (trainable_.keeps_average() ? 2 : 1);
    sizes.own_weights += array.size() * int64_t{sizeof(float)};
  }
  for (const ArrayInfo& array : arrays_of(moments_of(trainable_, step_counts_of(trainable_))))
    sizes.each += array.bytes();
  sizes.has_frozen_file = !frozen_file_.empty();
  nmt::check_disk_space(setup_.config, !setup_.validation.empty(), sizes, std::ssize(checkpoint_steps(last_seen_at_)),
                        static_cast<int64_t>(space(last_seen_at_).available));
}

void Checkpointer::write_files() {
  const Transformer& model = trainable_.model();
  const ModelDescription& description = setup_.inputs.model;
  state_.optimizer = trainable_.optimizer().name();
  state_.optimizer_steps = step_counts_of(trainable_);
  write_checkpoint(last_seen_at_, state_.step, to_json_text(state_), [&](const Path& folder) {
    const NamedTensors frozen = weights_of(model.parameters(), /*stored_once=*/true);
    if (!frozen.empty() && (frozen_file_.empty() || !exists(last_seen_at_ / frozen_file_)))
      frozen_file_ = write_frozen_file(last_seen_at_, [&](const Path& file) { write_tensors(file, frozen); });
    if (!frozen.empty() || trainable_.optimizer().config().storage != StorageConfig())
      write_storage_file(folder, frozen_file_);
    write_tensors(folder / kWeightsFile, weights_of(model.parameters()));
    write_tensors(folder / kOptimizerFile, moments_of(trainable_, state_.optimizer_steps));
    if (trainable_.average() != nullptr) write_tensors(folder / kAverageFile, average_of(trainable_));
    write_description(model.spec(), description.pipeline, description.usage, folder);
  });
}

void load_optimizer(const Checkpoint& checkpoint, const TrainState& state, TrainableModel& trainable) {
  if (trainable.average() != nullptr && exists(checkpoint.folder / kAverageFile))
    read_tensors(checkpoint.folder / kAverageFile, average_of(trainable));
  if (state.optimizer != trainable.optimizer().name()) {
    log::warning("this run was trained with {}, so {} starts without its moments.", state.optimizer,
                 trainable.optimizer().name());
    return;
  }
  if (state.has_epsilon_of_keras) trainable.optimizer().use_epsilon_of_keras();
  read_tensors(checkpoint.folder / kOptimizerFile, moments_of(trainable, state.optimizer_steps));
  for (auto& [group, moments] : trainable.optimizer().state())
    moments.steps = steps_of(group, state.optimizer_steps).value_or(moments.steps);
}

}  // namespace nmt
