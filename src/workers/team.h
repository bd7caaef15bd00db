#pragma once

#include <functional>

#include "base/error.h"
#include "base/json.h"
#include "workers/link.h"

namespace nmt {

// Another worker has met an error. The team is over: nothing more can be exchanged.
class WorkerFailed : public RunError {
 public:
  explicit WorkerFailed(const Ending& ending) : RunError("{}", ending.message), status_(ending.status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// The workers of a job, as one of them sees it. By default, a process on its own.
class Team {
 public:
  Team() = default;
  Team(const Placement& placement, Link& link, Watchdog& watchdog)
      : placement_(placement), link_(&link), watchdog_(&watchdog) {}

  int rank() const { return placement_.rank; }
  int size() const { return placement_.size; }
  bool is_alone() const { return size() == 1; }
  bool is_first() const { return rank() == 0; }  // Only the first worker writes files.

  // Everyone's value, by rank. Throws WorkerFailed if one of them has sent an error in its place.
  std::vector<Json> gather(const Json& value) const;
  Json from_first(const Json& value) const { return gather(value).front(); }
  void wait_for_all() const { gather({}); }

  Link& link() const { return *link_; }  // Not when alone.

  // See Watchdog::set_activity().
  void set_activity(const char* activity) const;

  // Runs `work`, and returns how the job ends: the same for all workers, and with the first error that one of them met.
  Ending run(const std::function<int()>& work) const;

 private:
  std::vector<Json> exchange(const Json& value, const Ending& failure) const;

  Placement placement_;
  Link* link_ = nullptr;
  Watchdog* watchdog_ = nullptr;
};

// Joins the job if this process is one of its workers, runs `work`, and returns the exit status.
int run_in_team(double timeout_seconds, const std::function<int(const Team&)>& work);

}  // namespace nmt
