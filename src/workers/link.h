#pragma once

#include <memory>
#include <span>

#include "workers/watchdog.h"

namespace nmt {

enum class Element : uint8_t { kFloat32, kFloat64, kBfloat16 };

// The connection between the workers of a job. Each of them must make the same calls, in the same order.
class Link {
 public:
  virtual ~Link() = default;

  // Everyone's message, by rank. Waits, mostly asleep, for as long as the others are alive.
  virtual std::vector<std::string> gather(const std::string& message) = 0;

  // These two are for when all have arrived: a wait in them counts as a stall.
  virtual void sum(void* values, int count, Element element) = 0;
  virtual void copy_from_first(void* bytes, int count) = 0;

  // Returns when all have called it.
  virtual void close() = 0;
};

// mpi_link.cc implements these two in a build that has MPI, and no_mpi.cc otherwise.
bool has_mpi();

// The link tells `watchdog` whom it hears from.
std::unique_ptr<Link> open_link(const Placement& placement, Watchdog& watchdog, double seconds_between_heartbeats);

// Tells the launcher that a worker left by end_job(). The job's status is then 1.
constexpr int kStatusOfAbort = 70;

// Ends this process at once, and with it the job. Safe from any thread.
[[noreturn]] void end_job(const std::string& message);

}  // namespace nmt
