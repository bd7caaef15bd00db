#pragma once

#include <string>

namespace nmt {

class Team;

// Who this worker shares its machine with. Each count includes itself.
struct Neighbours {
  int on_machine = 1;
  int on_cores = 1;  // A scheduler may have given each worker cores of its own.
};

Neighbours count_neighbours(const Team& team);

std::string host_name();

}  // namespace nmt
