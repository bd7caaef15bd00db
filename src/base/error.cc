#include "base/error.h"

#include <unistd.h>

#include <filesystem>
#include <new>

#include "base/log.h"

namespace nmt {

Ending ending_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {1, "the system is out of memory. Close other programs, or lower train.memory_limit."};
  if (dynamic_cast<const UserError*>(&error) != nullptr) return {2, error.what()};
  if (dynamic_cast<const RunError*>(&error) != nullptr) return {1, error.what()};
  if (const auto* failure = dynamic_cast<const std::filesystem::filesystem_error*>(&error)) {
    return {1, fmt::format("can't use '{}': {}. Check that path, its permissions and the free space on its disk.",
                           failure->path1().string(), failure->code().message())};
  }
  return {1, fmt::format("nmt-train met a fault that it has no advice for. Saved checkpoints are unharmed. Run the "
                         "command again, and if this repeats, report it with this detail: {}",
                         error.what())};
}

// MPI_Abort could wait for a lock that the stuck thread holds, so the launcher does its work.
void end_job(const std::string& message) {
  log::set_status_line("");
  log::write("error: ", message);
  _exit(kStatusOfAbort);
}

}  // namespace nmt
