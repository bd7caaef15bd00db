#pragma once

namespace nmt {

// While one exists, SIGINT and SIGTERM only set a flag, so that training can save first. A repeated signal kills.
class StopSignal {
 public:
  StopSignal();
  ~StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;

  // The signal's number, or 0.
  static int received();
};

}  // namespace nmt
