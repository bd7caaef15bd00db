#include <stdexcept>

#include "workers/link.h"

namespace nmt {

bool has_mpi() { return false; }

std::unique_ptr<Link> open_link(const Placement& /*placement*/, Watchdog& /*watchdog*/,
                                double /*seconds_between_heartbeats*/) {
  throw std::logic_error("this build has no MPI");
}

}  // namespace nmt
