#include "base/error.h"
#include "workers/link.h"

namespace nmt {

void require_mpi() {
  throw UserError("this nmt-train was built without MPI, so it trains on one device. Install MPICH and build again.");
}

std::unique_ptr<Link> open_link(const Placement& /*placement*/, Watchdog& /*watchdog*/,
                                double /*seconds_between_heartbeats*/) {
  require_mpi();
  return nullptr;
}

}  // namespace nmt
