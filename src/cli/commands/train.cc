#include "base/log.h"
#include "cli/commands/commands.h"
#include "distributed/launcher.h"
#include "distributed/transport.h"
#include "eval/deciding_metric.h"
#include "runtime/gpu_failure.h"
#include "train/trainer.h"
#include "train/worker_sync.h"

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
  if (!config.batching.update)
    log::info(
        "Note: effective_batch_size is null, so the size of an update, and with it the result, depends on the memory.");
  if (config.eval.early_stopping && !with_eval) log::warning("eval.early_stopping has no effect without --with_eval.");
  if (config.eval.export_on_best && !with_eval) log::warning("eval.export_on_best has no effect without --with_eval.");
  if (!has_end && !(config.eval.early_stopping && with_eval))
    log::info("Note: no limit is set, so training goes on until you press Ctrl+C, which saves it.");
}

int train_in_group(const ProcessGroup& workers, Config config, const RunOptions& options, bool with_eval,
                   const PhaseObserver& observer) {
  const Stopwatch since_start;
  check_recipe(config, with_eval);
  Device device(options.device, count_neighbours(workers));
  const auto validation = with_eval ? load_validation_sets(config.data) : std::vector<ValidationSet>();
  confirm_same_job(workers, config, options, device, validation);
  const auto exchange = workers.is_alone()
                            ? nullptr
                            : TensorExchange::open(workers, device.id(), config.train.workers.exchange_in_16_bits);
  const TrainingInputs inputs = prepare_together(workers, config, options, device.threads(), validation);
  if (with_eval) fit_metrics_to_main_set(config.eval, validation.front(), inputs.model.pipeline);
  workers.barrier();  // So that all measure the same free memory.
  device.limit_memory(config.device.memory_limit);
  config.device.precision = common_precision(workers, config.device, device);
  const TrainingSetup setup{config,         options,    device,      inputs,  workers,
                            exchange.get(), validation, since_start, observer};
  return Trainer(setup).run();
}

struct WorkerCounts {
  int gpus = 1;
  int cpu_workers = 1;
};

// Either option also decides the device.
WorkerCounts read_worker_options(Arguments& given) {
  constexpr int64_t kMostWorkers = 256;
  const WorkerCounts workers{static_cast<int>(given.count("num_gpus", 1, 1, kMostWorkers)),
                             static_cast<int>(given.count("num_workers", 1, 1, kMostWorkers))};
  std::string& device = given.run.device.name;
  if (workers.gpus > 1 && given.has("num_workers"))
    throw UserError("--num_gpus is for GPUs and --num_workers for the CPU. Give only one of them.");
  if (workers.gpus > 1 && device != "auto" && device != "cuda")
    throw UserError("--num_gpus can't go with --device {}. Choose the GPUs with CUDA_VISIBLE_DEVICES.", device);
  if (given.has("num_workers") && device != "auto" && device != "cpu")
    throw UserError("--num_workers starts CPU workers, so it can't go with --device {}. Use --num_gpus.", device);
  if (workers.gpus > 1) device = "cuda";
  if (given.has("num_workers")) device = "cpu";
  return workers;
}

// So that a mistake is reported once. The notes are left to the first worker.
void check_config_for_workers(const ConfigSources& sources) {
  const log::Silence silence;
  for (const Path& file : load_config(sources).named_files) {
    if (is_pipe(file))
      throw UserError("'{}' is a pipe, and each worker has to read it. Save it to a file.", file.string());
  }
}

// If this is to run as several workers and this process isn't yet one of them, starts them, or its own one under
// mpiexec or srun, and returns the job's exit status.
std::optional<int> start_job(const Arguments& given, const WorkerCounts& workers) {
  const Environment environment = current_environment();
  if (placement_as_worker(environment)) return std::nullopt;
  const int count = std::max(workers.gpus, workers.cpu_workers);
  const auto scheduled = placement_by_scheduler(environment);
  if (count > 1 && (scheduled || given.has("horovod"))) {
    throw UserError(
        "under mpiexec or srun, and with --horovod, the launcher sets the number of workers. Remove {}, and start one "
        "process for each.",
        workers.gpus > 1 ? "--num_gpus" : "--num_workers");
  }
  if (count == 1 && !scheduled) {
    if (given.has("horovod")) log::info("Note: --horovod finds no other worker. Start several with mpiexec or srun.");
    return std::nullopt;
  }
  if (!has_mpi())
    throw UserError("this nmt-train was built without MPI, so it trains on one device. Install MPICH and build again.");
  if (given.run.device.name.starts_with("cuda:")) {
    throw UserError("each worker takes a GPU of its own, so --device can't be {}. Set CUDA_VISIBLE_DEVICES instead.",
                    given.run.device.name);
  }
  check_config_for_workers(given.sources);
  const bool on_gpus = given.run.device.name != "cpu";
  return run_workers({std::filesystem::read_symlink("/proc/self/exe"), given.run.invocation,
                      on_gpus ? with_nccl_settings_for(cuda::driver_version(), environment) : environment,
                      scheduled ? std::vector{*scheduled} : local_placements(count, on_gpus, environment), on_gpus});
}

}  // namespace

int run_train(const Config& config, const RunOptions& options, bool with_eval, const PhaseObserver& observer) {
  name_checkpoint_if_gpu_fails(config.model_dir);
  return run_in_process_group(config.train.workers.timeout_seconds, [&](const ProcessGroup& workers) {
    return gpu_failure::explain_errors_of(
        [&] { return train_in_group(workers, config, options, with_eval, observer); });
  });
}

Command train_command() {
  const auto prepare = [](Arguments& given) -> Action {
    const WorkerCounts workers = read_worker_options(given);
    given.run.continue_from_checkpoint = given.has("continue_from_checkpoint");
    return [given, workers] {
      if (const auto status = start_job(given, workers)) return *status;
      RunOptions options = given.run;
      const Config config = load_config_to_train(given.sources, options);
      return run_train(config, options, given.has("with_eval"));
    };
  };
  return {"train",
          "Train a model, or go on with the one in model_dir",
          "--config my.yml train --with_eval",
          {option::flag("with_eval", "Score the validation set every eval.steps, and at the end"),
           option::flag("continue_from_checkpoint",
                        "Take --checkpoint_path's step and optimizer too, not only its weights"),
           option::number("num_gpus", "Train on this many GPUs, in a process each"),
           option::number("num_workers", "Train in this many processes on the CPU"),
           option::flag("horovod", "Join the job that mpiexec or srun started, which happens without it too")},
          prepare};
}

}  // namespace nmt
