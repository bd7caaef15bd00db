#pragma once

#include "cli/command_line.h"

namespace nmt {

// If `train` is to run as several workers and this process isn't yet one of them, starts them, or its own one under
// mpiexec or srun, and returns the job's exit status.
std::optional<int> start_job(const CommandLine& command);

}  // namespace nmt
