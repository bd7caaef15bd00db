#include "distributed/watchdog.h"

#include <fmt/ranges.h>

#include <utility>

#include "base/liveness.h"
#include "base/units.h"

namespace nmt {
namespace {

// A silent worker also stalls those in an exchange with it. It is the cause, so it is named even if their time is up
// a little sooner.
constexpr double kSuspectShare = 0.6;

constexpr std::string_view kAftermath =
    "\nThe job ends. Saved checkpoints are unharmed, and the run resumes on any number of workers.";

}  // namespace

Watchdog::Watchdog(const Placement& placement, double timeout_seconds)
    : rank_(placement.rank), timeout_(timeout_seconds), silence_(placement.size) {
  for (auto& silence : silence_) silence = kUnwatched;
}

std::string Watchdog::name_silent(double seconds) const {
  std::vector<std::string> names;
  for (size_t rank = 0; rank < silence_.size(); ++rank) {
    if (silence_[rank] >= seconds) names.push_back(fmt::format("worker {}", rank));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::optional<std::string> Watchdog::advance(double seconds) {
  const uint64_t ticks = liveness::ticks;
  idle_ = std::exchange(last_ticks_, ticks) != ticks || liveness::pauses > 0 ? 0 : idle_ + seconds;
  for (auto& silence : silence_) {
    if (double before = silence; before != kUnwatched) silence.compare_exchange_strong(before, before + seconds);
  }
  if (idle_ < timeout_ && name_silent(timeout_).empty()) return std::nullopt;
  const std::string timeout = format_seconds(timeout_) + " (train.worker_timeout)";
  const std::string suspects = name_silent(kSuspectShare * timeout_);
  if (suspects.empty())
    return fmt::format("worker {} has made no progress for {} {}{}", rank_, timeout, activity_.load(), kAftermath);
  return fmt::format("worker {} has heard nothing from {} for {}. Check that machine and the network.{}", rank_,
                     suspects, timeout, kAftermath);
}

std::string Watchdog::explain_broken_link(double seconds) const {
  const std::string suspects = name_silent(seconds);
  return fmt::format("worker {} has lost its connection to {}. Check the network.{}", rank_,
                     suspects.empty() ? "the others" : suspects, kAftermath);
}

}  // namespace nmt
