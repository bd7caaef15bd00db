#include "base/stop_signal.h"

#include <array>
#include <atomic>
#include <chrono>

namespace nmt {
namespace {

// `timeout`, job schedulers and our own launcher deliver one request twice in a row.
constexpr auto kSameRequest = std::chrono::seconds(1);

using Clock = std::chrono::steady_clock;

std::atomic<bool> is_catching = false;
std::atomic<int> received_signal = 0;
std::array<std::atomic<Clock::time_point>, 2> first_requests;  // Of SIGINT and SIGTERM.

// May run on two threads at once, so each fact is set in one atomic step.
void on_signal(int number) {
  int none = 0;
  received_signal.compare_exchange_strong(none, number);
  if (number != SIGINT && number != SIGTERM) return;
  const Clock::time_point now = Clock::now();
  Clock::time_point first;
  if (first_requests[number == SIGINT ? 0 : 1].compare_exchange_strong(first, now) || now - first < kSameRequest)
    return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

std::vector<int> StopSignal::signals() {
  std::vector<int> numbers = {SIGINT, SIGTERM};
  // The last three are how schedulers and `ulimit -t` warn of the end.
  for (const int number : {SIGHUP, SIGPIPE, SIGXCPU, SIGUSR1, SIGUSR2}) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) numbers.push_back(number);
  }
  return numbers;
}

StopSignal::StopSignal() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : signals()) sigaction(number, &action, &earlier_[number]);
  is_catching = true;
}

StopSignal::~StopSignal() {
  for (const auto& [number, action] : earlier_) sigaction(number, &action, nullptr);
  is_catching = false;
  received_signal = 0;
  for (auto& time : first_requests) time = Clock::time_point();
}

std::string StopSignal::describe(int number) {
  if (number == SIGINT) return "you pressed Ctrl+C";
  if (number == SIGHUP) return "the terminal was closed";
  if (number == SIGPIPE) return "the program that read its output has ended";
  if (number == SIGXCPU) return "its allowance of processor time is used up";
  return "another program asked it to stop";
}

bool StopSignal::exists() { return is_catching; }
int StopSignal::received() { return received_signal; }

}  // namespace nmt
