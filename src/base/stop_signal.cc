#include "base/stop_signal.h"

#include <atomic>
#include <csignal>
#include <ctime>

namespace nmt {
namespace {

std::atomic<int> received_signal = 0;
std::atomic<time_t> received_at = 0;

void on_signal(int number) {
  const time_t now = time(nullptr);
  if (received_signal.exchange(number) == 0) {
    received_at = now;
  } else if (now - received_at > 1) {  // `timeout` and job schedulers deliver one request twice in a row.
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
}

void set_handler(void (*handler)(int)) {
  std::signal(SIGINT, handler);
  std::signal(SIGTERM, handler);
}

}  // namespace

StopSignal::StopSignal() { set_handler(on_signal); }

StopSignal::~StopSignal() {
  set_handler(SIG_DFL);
  received_signal = 0;
}

int StopSignal::received() { return received_signal; }

}  // namespace nmt
