#pragma once

#include <memory>
#include <span>

#include "distributed/watchdog.h"

namespace nmt {

enum class Element : uint8_t { kFloat32, kFloat64, kBfloat16 };

// The connection between the workers of a job. Each of them must make the same calls, in the same order.
class Transport {
 public:
  virtual ~Transport() = default;

  // Everyone's message, by rank. Waits, mostly asleep, for as long as the others are alive.
  virtual std::vector<std::string> all_gather(const std::string& message) = 0;

  // These two are for when all have arrived: a wait in them counts as a stall.
  virtual void all_reduce(void* values, int count, Element element) = 0;
  virtual void broadcast(void* bytes, int count) = 0;

  // Returns when all have called it.
  virtual void close() = 0;
};

// mpi_transport.cc implements these two in a build that has MPI, and no_mpi.cc otherwise.
bool has_mpi();

// The transport tells `watchdog` whom it hears from.
std::unique_ptr<Transport> open_transport(const Placement& placement, Watchdog& watchdog,
                                          double seconds_between_heartbeats);

}  // namespace nmt
