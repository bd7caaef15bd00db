#include "base/error.h"
#include "config/readers.h"

namespace nmt {
namespace {

constexpr int64_t kDefaultUpdateTokens = 25'000;
constexpr int64_t kMaxBatchSize = 100'000'000;  // Keeps a token's place in its update within 32 bits.

void read_batch_sizes(Section& train, BatchingConfig& config) {
  train.read("batch_size", config.batch.size, {0, kMaxBatchSize});
  // A size given by hand counts examples unless told otherwise, as in OpenNMT-tf. The search counts tokens.
  config.batch.unit = config.batch.size > 0 ? BatchUnit::kExamples : BatchUnit::kTokens;
  train.read_choice("batch_type", config.batch.unit, {"tokens", "examples"});

  std::optional<int64_t> effective;
  train.read("effective_batch_size", effective, {1, kMaxBatchSize});
  if (effective) {
    config.update = {*effective, config.batch.unit};
  } else if (config.batch.size > 0) {
    config.update = config.batch;
  } else if (train.is_explicit_null("effective_batch_size")) {
    train.raw("effective_batch_size");
  } else {
    config.update = {kDefaultUpdateTokens, BatchUnit::kTokens};
    if (config.batch.unit == BatchUnit::kTokens)
      train.show_in_force("effective_batch_size", std::to_string(kDefaultUpdateTokens));
  }
}

AutotuneConfig read_autotune(Section& train) {
  AutotuneConfig autotune;
  train.read_choice("batch_size_autotune_mode", autotune.mode, {"largest", "fastest"});
  train.read("batch_size_autotune_min", autotune.min, {1, kMaxBatchSize});
  train.read("batch_size_autotune_max", autotune.max, {autotune.min, kMaxBatchSize});
  train.read("batch_size_autotune_precision", autotune.precision, {0, 1});
  train.read("batch_size_autotune_updates", autotune.updates, {1, 1000});
  train.read("batch_size_autotune_scale", autotune.scale, {kPositive.low, 1});
  train.read("batch_size_autotune_scale_lr", autotune.scale_lr, kPositive);
  autotune.timeout_seconds = train.seconds("batch_size_autotune_timeout").value_or(autotune.timeout_seconds);
  return autotune;
}

WorkersConfig read_workers(Section& train) {
  WorkersConfig workers;
  workers.timeout_seconds = train.seconds("worker_timeout").value_or(workers.timeout_seconds);
  if (workers.timeout_seconds < 1) train.refuse("worker_timeout", "at least one second");
  workers.shares_follow_speed = train.choice("worker_shares", 0, {"equal", "speed"}) == 1;
  workers.exchange_in_16_bits = train.choice("gradient_exchange", 0, {"float32", "bfloat16"}) == 1;
  return workers;
}

void read_storage(Section& train, OptimizerConfig& optimizer) {
  StorageConfig& storage = optimizer.storage;
  train.read_choice("master_weights", storage.master_weights, {"float32", "bfloat16"});
  train.read_choice("frozen_weights", storage.frozen_weights, {"float32", "16bit", "int8"});
  storage.moments_in_8_bits = train.choice("optimizer_state", 0, {"float32", "8bit"}) == 1;
  if (storage.master_weights != NumberFormat::kFloat32 && optimizer.moving_average_decay) {
    throw UserError(
        "train.moving_average_decay keeps a float32 copy of the weights, so it can't go with train.master_weights: "
        "bfloat16. Remove one of them. train.average_last_checkpoints takes no memory.");
  }
}

Stage read_stage(Section& entry) {
  std::optional<int64_t> step;
  std::optional<double> epoch;
  Stage stage;
  entry.read("step", step, kNonNegative);
  entry.read("epoch", epoch, kNonNegative);
  entry.read("freeze_layers", stage.freeze_layers);
  entry.refuse_unknown_keys();
  if (step.has_value() == epoch.has_value()) {
    throw UserError("give either {} or {}, to say when the stage starts.", entry.path_of("step"),
                    entry.path_of("epoch"));
  }
  stage.start = {epoch.value_or(static_cast<double>(step.value_or(0))), epoch.has_value()};
  return stage;
}

std::vector<Stage> read_stages(Section& train, const std::vector<std::string>& freeze_layers) {
  std::vector<Stage> stages;
  for (Section& entry : train.sections("stages")) {
    const Stage stage = read_stage(entry);
    if (stages.empty() && stage.start.amount == 0 && !freeze_layers.empty()) {
      throw UserError("params.freeze_layers would never apply, since train.stages starts at 0. Remove one of them.");
    }
    if (!stages.empty()) {
      const Period& before = stages.back().start;
      if (stage.start.amount <= before.amount || (before.amount > 0 && before.in_epochs != stage.start.in_epochs)) {
        throw UserError("train.stages must be in rising order, and all by step or all by epoch. Check entry {}.",
                        stages.size() + 1);
      }
    }
    stages.push_back(stage);
  }
  if (stages.empty() || stages.front().start.amount > 0) stages.insert(stages.begin(), {{}, freeze_layers});
  return stages;
}

}  // namespace

void read_train_section(Section train, const std::vector<std::string>& freeze_layers, Config& all) {
  TrainConfig& config = all.train;
  BatchingConfig& batching = all.batching;
  read_batch_sizes(train, batching);
  batching.autotune = read_autotune(train);
  train.read_bytes("memory_limit", all.device.memory_limit);
  train.read_choice("recompute", batching.recompute, {"false", "true", "auto"});
  if (const size_t level = train.choice("offload", kOffloadNames.size(), {"none", "optimizer", "gradients", "auto"});
      level < kOffloadNames.size())
    batching.offload = static_cast<Offload>(level);
  train.read_choice("precision", all.device.precision, {"float32", "float16", "bfloat16", "auto"});
  train.read("tf32", all.device.tf32);
  train.read("accumulate_float16", all.device.accumulate_float16);
  if (all.device.accumulate_float16 && all.device.precision == Precision::kAuto)
    all.device.precision = Precision::kFloat16;
  train.read("moving_average_decay", all.params.optimizer.moving_average_decay, kProbability);
  read_storage(train, all.params.optimizer);
  batching.stages = read_stages(train, freeze_layers);
  train.read("start_from", config.start_from);
  train.read("max_step", config.max_step, kPositive);
  train.read("max_epochs", config.max_epochs, kPositive);
  config.max_seconds = train.seconds("max_time");
  train.read("single_pass", config.single_pass);
  train.read("maximum_features_length", all.data.maximum_features_length, kPositive);
  train.read("maximum_labels_length", all.data.maximum_labels_length, kPositive);
  train.read("save_checkpoints_steps", config.save_checkpoints, kPositive);
  train.read("save_summary_steps", config.save_summary, kPositive);
  train.read("keep_checkpoint_max", config.keep_checkpoint_max, kPositive);
  train.read("average_last_checkpoints", config.average_last_checkpoints, kNonNegative);
  config.keep_checkpoint_max = std::max(config.keep_checkpoint_max, config.average_last_checkpoints);
  config.workers = read_workers(train);
  train.refuse_unknown_keys();
  if (batching.autotune.scale_lr && batching.update) {
    throw UserError(
        "train.batch_size_autotune_scale_lr needs 'batch_size: 0' and 'effective_batch_size: null'. Otherwise the "
        "search doesn't change the size of an update, and the rate needs no scaling. Remove it, or set those two.");
  }
}

}  // namespace nmt
