#include "base/log.h"
#include "commands/commands.h"
#include "runtime/gpu_failure.h"
#include "train/early_stopping.h"
#include "train/team_start.h"
#include "train/trainer.h"

namespace nmt {
namespace {

void check_recipe(const Config& config, bool with_eval) {
  const TrainConfig& train = config.train;
  const ScheduleConfig& schedule = config.params.schedule;
  const bool has_end = train.max_step || train.max_epochs || train.max_seconds || train.single_pass;
  if (!schedule.learning_rate)
    throw UserError("params.learning_rate is missing. Set it (0.001 is a common start), or add --auto_config.");
  if (schedule.decay_type == DecayType::kWarmupHoldDecay) {
    if (!has_end)
      throw UserError(
          "params.decay_type WarmupHoldDecay needs to know the run's end. Set train.max_step, max_epochs or max_time.");
    if (train.max_seconds)
      log::info("Note: the learning rate can end at train.max_time, so the result depends on this machine's speed.");
  }
  if (train.workers.shares_follow_speed)
    log::info("Note: train.worker_shares is speed, so with several workers the rounding depends on their timing.");
  if (!train.update)
    log::info(
        "Note: effective_batch_size is null, so the size of an update, and with it the result, depends on the memory.");
  if (config.eval.early_stopping && !with_eval) log::warning("eval.early_stopping has no effect without --with_eval.");
  if (config.eval.export_on_best && !with_eval) log::warning("eval.export_on_best has no effect without --with_eval.");
  if (!has_end && !(config.eval.early_stopping && with_eval))
    log::info("Note: no limit is set, so training goes on until you press Ctrl+C, which saves it.");
}

int train_in_team(const Team& team, Config config, const RunOptions& options, bool with_eval,
                  const PhaseObserver& observer) {
  const Stopwatch since_start;
  check_recipe(config, with_eval);
  const Device device(options, count_neighbours(team));
  const auto validation = with_eval ? load_validation_sets(config.data) : std::vector<ValidationSet>();
  confirm_same_job(team, config, options, device, validation);
  const auto exchange =
      team.is_alone() ? nullptr : TensorExchange::open(team, device.id(), config.train.workers.exchange_in_16_bits);
  const TrainingInputs inputs = prepare_together(team, config, options, device.threads(), validation);
  if (with_eval) replace_meaningless_metrics(config.eval, validation.front(), inputs.model.codec);
  team.wait_for_all();  // So that all measure the same free memory.
  device.limit_memory(config.train.memory_limit);
  config.train.precision = common_precision(team, config.train.precision, device);
  const TrainingSetup setup{config, options, device, inputs, team, exchange.get(), validation, since_start, observer};
  return Trainer(setup).run();
}

}  // namespace

int run_train(const Config& config, const RunOptions& options, bool with_eval, const PhaseObserver& observer) {
  name_checkpoint_if_gpu_fails(config.model_dir);
  return run_in_team(config.train.workers.timeout_seconds, [&](const Team& team) {
    return gpu_failure::explain_errors_of([&] { return train_in_team(team, config, options, with_eval, observer); });
  });
}

}  // namespace nmt
