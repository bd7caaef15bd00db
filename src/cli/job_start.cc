#include "cli/job_start.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "workers/launcher.h"
#include "workers/link.h"

namespace nmt {
namespace {

// So that a mistake is reported once. The notes are left to the first worker.
void check_config_for_workers(const ConfigSources& sources) {
  const log::Silence silence;
  for (const Path& file : load_config(sources).named_files) {
    if (is_pipe(file))
      throw UserError("'{}' is a pipe, and each worker has to read it. Save it to a file.", file.string());
  }
}

}  // namespace

std::optional<int> start_job(const CommandLine& command) {
  const Environment environment = current_environment();
  if (placement_as_worker(environment)) return std::nullopt;
  const int count = std::max(command.gpus, command.cpu_workers);
  const auto scheduled = placement_by_scheduler(environment);
  if (count > 1 && (scheduled || command.horovod)) {
    throw UserError(
        "under mpiexec or srun, and with --horovod, the launcher sets the number of workers. Remove {}, and start one "
        "process for each.",
        command.gpus > 1 ? "--num_gpus" : "--num_workers");
  }
  if (count == 1 && !scheduled) {
    if (command.horovod) log::info("Note: --horovod finds no other worker. Start several with mpiexec or srun.");
    return std::nullopt;
  }
  if (!has_mpi())
    throw UserError("this nmt-train was built without MPI, so it trains on one device. Install MPICH and build again.");
  if (command.run.device.starts_with("cuda:")) {
    throw UserError("each worker takes a card of its own, so --device can't be {}. Set CUDA_VISIBLE_DEVICES instead.",
                    command.run.device);
  }
  check_config_for_workers(command.sources);
  const bool on_cards = command.run.device != "cpu";
  return run_workers({std::filesystem::read_symlink("/proc/self/exe"), command.run.invocation, environment,
                      scheduled ? std::vector{*scheduled} : local_placements(count, on_cards, environment), on_cards});
}

}  // namespace nmt
