#include "distributed/process_group.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/log.h"
#include "base/random.h"

namespace nmt {
namespace {

constexpr double kSecondsBetweenChecks = 0.05;
constexpr double kHeartbeatsInATimeout = 20;
constexpr double kMostSecondsBetweenHeartbeats = 0.5;
constexpr double kLeastSecondsToJoin = 60;

// A thread of its own, which makes no MPI call, since those are what may hang.
void keep_watch(const std::stop_token& stop, Watchdog& watchdog) {
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(std::chrono::duration<double>(kSecondsBetweenChecks));
    if (const auto stuck = watchdog.advance(kSecondsBetweenChecks)) end_job(*stuck);
  }
}

// Machines take unequal times to load the program, so joining gets more patience than a short timeout would give.
std::unique_ptr<Transport> join(const Placement& placement, Watchdog& later_watchdog, double timeout_seconds) {
  Watchdog watchdog(placement, std::max(timeout_seconds, kLeastSecondsToJoin));
  watchdog.set_activity("while joining the job. Check that every worker has started, and can reach the others.");
  const std::jthread watch(keep_watch, std::ref(watchdog));
  return open_transport(placement, later_watchdog,
                        std::min(kMostSecondsBetweenHeartbeats, timeout_seconds / kHeartbeatsInATimeout));
}

}  // namespace

std::vector<Json> ProcessGroup::all_gather(const Json& value) const {
  return is_alone() ? std::vector<Json>(1, value) : exchange(value, {});
}

// CBOR keeps every bit of a number, and any text.
std::vector<Json> ProcessGroup::exchange(const Json& value, const Ending& failure) const {
  std::string message;
  Json::to_cbor(Json::array({value, failure.status, failure.message}), message);
  std::vector<Json> values;
  std::vector<Ending> endings;
  for (const std::string& received : transport_->all_gather(message)) {
    const Json parts = Json::from_cbor(received, true, /*allow_exceptions=*/false);
    if (!parts.is_array()) end_job("a message between the workers arrived damaged. Check the network and the memory.");
    values.push_back(parts.at(0));
    endings.push_back({parts.at(1), parts.at(2)});
  }
  const auto failed = std::ranges::find_if(endings, [](const Ending& ending) { return ending.status != 0; });
  if (failed == endings.end()) return values;
  if (failed == endings.begin()) throw WorkerFailed(*failed);
  throw WorkerFailed({failed->status, fmt::format("worker {}: {}", failed - endings.begin(), failed->message)});
}

void ProcessGroup::set_activity(const char* activity) const {
  if (watchdog_ != nullptr) watchdog_->set_activity(activity);
}

// A failure takes the place of this worker's next message, whichever that would have been.
Ending ProcessGroup::run(const std::function<int()>& work) const {
  int status = 0;
  Ending failure;
  try {
    try {
      status = work();
    } catch (const WorkerFailed&) {
      throw;
    } catch (const std::exception& error) {
      failure = ending_of(error);
    }
    return {exchange(status, failure).front()};
  } catch (const WorkerFailed& error) {
    return {error.status(), error.what()};
  }
}

int run_in_process_group(double timeout_seconds, const std::function<int(const ProcessGroup&)>& work) {
  const auto placement = placement_as_worker(current_environment());
  if (!placement) return work(ProcessGroup());
  Watchdog watchdog(*placement, timeout_seconds);
  const auto transport = join(*placement, watchdog, timeout_seconds);
  watchdog.set_activity("while starting. Check its device and disks.");
  const std::jthread watch(keep_watch, std::ref(watchdog));
  const ProcessGroup workers(*placement, *transport, watchdog);
  const Ending ending = workers.run([&] { return work(workers); });
  if (workers.is_rank_zero() && !ending.message.empty()) log::write("error: ", ending.message);
  transport->close();
  return ending.status;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

Neighbours count_neighbours(const ProcessGroup& workers) {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  const Json own = {{"host", host_name()},
                    {"cores", hash_bytes({reinterpret_cast<const char*>(&cores), sizeof cores})}};
  Neighbours neighbours{0, 0};
  for (const Json& other : workers.all_gather(own)) {
    neighbours.on_machine += other.at("host") == own.at("host") ? 1 : 0;
    neighbours.on_cores += other == own ? 1 : 0;
  }
  return neighbours;
}

}  // namespace nmt
