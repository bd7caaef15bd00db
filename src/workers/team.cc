#include "workers/team.h"

#include <algorithm>
#include <thread>

#include "base/log.h"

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
std::unique_ptr<Link> join(const Placement& placement, Watchdog& later_watchdog, double timeout_seconds) {
  Watchdog watchdog(placement, std::max(timeout_seconds, kLeastSecondsToJoin));
  watchdog.set_activity("while joining the job. Check that every worker has started, and can reach the others.");
  const std::jthread watch(keep_watch, std::ref(watchdog));
  return open_link(placement, later_watchdog,
                   std::min(kMostSecondsBetweenHeartbeats, timeout_seconds / kHeartbeatsInATimeout));
}

}  // namespace

std::vector<Json> Team::gather(const Json& value) const {
  return is_alone() ? std::vector<Json>(1, value) : exchange(value, {});
}

// CBOR keeps every bit of a number, and any text.
std::vector<Json> Team::exchange(const Json& value, const Ending& failure) const {
  std::string message;
  Json::to_cbor(Json::array({value, failure.status, failure.message}), message);
  std::vector<Json> values;
  std::vector<Ending> endings;
  for (const std::string& received : link_->gather(message)) {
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

void Team::set_activity(const char* activity) const {
  if (watchdog_ != nullptr) watchdog_->set_activity(activity);
}

// A failure takes the place of this worker's next message, whichever that would have been.
Ending Team::run(const std::function<int()>& work) const {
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

int run_in_team(double timeout_seconds, const std::function<int(const Team&)>& work) {
  const auto placement = placement_as_worker(current_environment());
  if (!placement) return work(Team());
  Watchdog watchdog(*placement, timeout_seconds);
  const auto link = join(*placement, watchdog, timeout_seconds);
  watchdog.set_activity("while starting. Check its device and disks.");
  const std::jthread watch(keep_watch, std::ref(watchdog));
  const Team team(*placement, *link, watchdog);
  const Ending ending = team.run([&] { return work(team); });
  if (team.is_first() && !ending.message.empty()) log::write("error: ", ending.message);
  link->close();
  return ending.status;
}

}  // namespace nmt
