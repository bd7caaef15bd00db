#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "distributed/placement.h"

namespace nmt {

// Decides that a job is stuck: another worker has fallen silent, or this one's progress has stopped. It counts the time
// that it is told of, not the clock's, so a job that was suspended as a whole is not blamed.
class Watchdog {
 public:
  Watchdog(const Placement& placement, double timeout_seconds);

  // These three may be called from any thread.
  void hear_from(int rank) { silence_[rank] = 0; }
  void stop_watching(int rank) { silence_[rank] = kUnwatched; }
  // For the message: what this worker is doing, and the remedy if it stalls there. The text must last.
  void set_activity(const char* activity) { activity_ = activity; }

  // Returns the error message, if the job is stuck.
  std::optional<std::string> advance(double seconds);

  // For an error in the transport. Blames the workers that have been silent for that long.
  std::string explain_broken_link(double seconds) const;

 private:
  static constexpr double kUnwatched = -1;

  std::string name_silent(double seconds) const;

  int rank_;
  double timeout_;
  std::vector<std::atomic<double>> silence_;  // A worker is watched from the first time that it is heard.
  std::atomic<const char*> activity_ = "";
  uint64_t last_ticks_ = 0;
  double idle_ = 0;
};

}  // namespace nmt
