#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

// Which worker a process is, and what it may see. All of it is settled in the environment before the process starts,
// so no thread of it can reach another worker's GPU.
namespace nmt {

using Environment = std::map<std::string, std::string>;

Environment current_environment();

struct Placement {
  int rank = 0;
  int size = 1;
  int local_rank = 0;  // Among the workers of its machine.
  bool on_one_machine = true;
};

// What mpiexec or srun made of this process, if either started it as one of several.
std::optional<Placement> placement_by_scheduler(const Environment& environment);

// Present in a process that was started with worker_environment().
std::optional<Placement> placement_as_worker(const Environment& environment);

// For the workers that --num_gpus or --num_workers start.
std::vector<Placement> local_placements(int count, bool on_gpus, const Environment& environment);

// `driver` is the newest CUDA that the driver runs, such as "12.8", or empty. The user's own setting is kept.
Environment with_nccl_settings_for(const std::string& driver, Environment environment);

// The user's own settings for MPI and NCCL are kept.
Environment worker_environment(Environment environment, const Placement& placement, bool on_gpus);

}  // namespace nmt
