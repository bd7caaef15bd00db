#include "workers/link.h"

#include <unistd.h>

#include "base/log.h"

namespace nmt {

// MPI_Abort could wait for a lock that the stuck thread holds, so the launcher does its work.
void end_job(const std::string& message) {
  log::set_status_line("");
  log::write("error: ", message);
  _exit(kStatusOfAbort);
}

}  // namespace nmt
