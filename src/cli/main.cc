#include <csignal>

#include "base/error.h"
#include "base/log.h"
#include "cli/build_id.h"
#include "cli/command_line.h"
#include "cli/commands/commands.h"
#include "distributed/placement.h"
#include "runtime/gpu_failure.h"
#include "runtime/system_memory.h"

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit then fails the write, with a message, instead of killing.
  nmt::share_heap_if_addresses_are_limited();
  try {
    const auto worker = nmt::placement_as_worker(nmt::current_environment());
    if (worker) nmt::log::become_worker(worker->rank);
    const nmt::CommandLine line = nmt::parse_command_line({argv, argv + argc}, nmt::all_commands());
    if (line.asks_for_version)
      return nmt::print(
          fmt::format("nmt-train {} ({})\n{}\n", NMT_VERSION, nmt::build_id(), nmt::describe_libraries()));
    if (!line.action) return nmt::print(line.help);
    if (!worker) {  // A worker's launcher has given the notes.
      for (const std::string& note : line.arguments.notes) nmt::log::info("Note: {}", note);
    }
    return nmt::gpu_failure::explain_errors_of(line.action);
  } catch (const std::exception& error) {
    const nmt::Ending ending = nmt::ending_of(error);
    nmt::log::write("error: ", ending.message);
    return ending.status;
  }
}
