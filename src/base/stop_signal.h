#pragma once

#include <csignal>
#include <map>
#include <string>
#include <vector>

namespace nmt {

// While one exists, a signal that would end the program only sets a flag, so that training can save first.
// Only SIGINT or SIGTERM, repeated after a second or more, still kills.
class StopSignal {
 public:
  StopSignal();
  ~StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;

  static bool exists();

  // The first signal's number, or 0.
  static int received();

  // Why a run that got this signal stopped, in its user's words.
  static std::string describe(int number);

  // Those that stop a run. SIGHUP under nohup, like any but SIGINT and SIGTERM that is being ignored, is not one.
  static std::vector<int> signals();

 private:
  std::map<int, struct sigaction> earlier_;
};

}  // namespace nmt
