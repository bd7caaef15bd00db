#include "base/error.h"

#include <unistd.h>

#include <new>

#include "base/log.h"

namespace nmt {

Ending ending_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {1, "the system is out of memory. Close other programs, or lower train.memory_limit."};
  return {dynamic_cast<const UserError*>(&error) != nullptr ? 2 : 1, error.what()};
}

// MPI_Abort could wait for a lock that the stuck thread holds, so the launcher does its work.
void end_job(const std::string& message) {
  log::set_status_line("");
  log::write("error: ", message);
  _exit(kStatusOfAbort);
}

}  // namespace nmt
