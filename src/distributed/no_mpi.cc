#include <stdexcept>

#include "distributed/transport.h"

namespace nmt {

bool has_mpi() { return false; }

std::unique_ptr<Transport> open_transport(const Placement& /*placement*/, Watchdog& /*watchdog*/,
                                          double /*seconds_between_heartbeats*/) {
  throw std::logic_error("this build has no MPI");
}

}  // namespace nmt
