#pragma once

#include <functional>
#include <string>

#include "base/error.h"
#include "base/json.h"
#include "distributed/transport.h"
#include "runtime/options.h"

namespace nmt {

// Another worker has met an error. The job is over: nothing more can be exchanged.
class WorkerFailed : public RunError {
 public:
  explicit WorkerFailed(const Ending& ending) : RunError("{}", ending.message), status_(ending.status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// The workers of a job, as one of them sees it. By default, a process on its own.
class ProcessGroup {
 public:
  ProcessGroup() = default;
  ProcessGroup(const Placement& placement, Transport& transport, Watchdog& watchdog)
      : placement_(placement), transport_(&transport), watchdog_(&watchdog) {}

  int rank() const { return placement_.rank; }
  int size() const { return placement_.size; }
  bool is_alone() const { return size() == 1; }
  bool is_rank_zero() const { return rank() == 0; }  // Only the first worker writes files.

  // Everyone's value, by rank. Throws WorkerFailed if one of them has sent an error in its place.
  std::vector<Json> all_gather(const Json& value) const;
  Json broadcast(const Json& value) const { return all_gather(value).front(); }
  void barrier() const { all_gather({}); }

  Transport& transport() const { return *transport_; }  // Not when alone.

  // See Watchdog::set_activity().
  void set_activity(const char* activity) const;

  // Runs `work`, and returns how the job ends: the same for all workers, and with the first error that one of them met.
  Ending run(const std::function<int()>& work) const;

 private:
  std::vector<Json> exchange(const Json& value, const Ending& failure) const;

  Placement placement_;
  Transport* transport_ = nullptr;
  Watchdog* watchdog_ = nullptr;
};

// Joins the job if this process is one of its workers, runs `work`, and returns the exit status.
int run_in_process_group(double timeout_seconds, const std::function<int(const ProcessGroup&)>& work);

Neighbours count_neighbours(const ProcessGroup& workers);

std::string host_name();

}  // namespace nmt
