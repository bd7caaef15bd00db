#pragma once

#include "base/files.h"
#include "distributed/placement.h"

namespace nmt {

struct Launch {
  Path program;
  std::vector<std::string> words;  // With the name that the program is to see as its own.
  Environment environment;
  std::vector<Placement> placements;  // The whole job; or one worker, whom mpiexec or srun connects to the others.
  bool on_gpus = false;
};

// Starts the workers, passes the stop signals on to them, and returns the job's exit status. If one dies, names it
// and ends the rest. None outlives this process.
int run_workers(const Launch& launch);

}  // namespace nmt
