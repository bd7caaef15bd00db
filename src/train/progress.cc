#include "train/progress.h"

#include <cmath>

#include "base/log.h"
#include "base/progress_bar.h"
#include "base/units.h"

namespace nmt {
namespace {

constexpr double kSecondsBetweenRedraws = 0.5;
constexpr double kLongestSilence = 120;  // Without a terminal, when summaries are far apart.
constexpr int kWidestBar = 30;
constexpr int kColumnsForStep = 100;  // In fewer, the step would crowd out the bar.

}  // namespace

Progress::~Progress() { log::set_status_line(""); }

std::string Progress::describe(const Moment& now, const TrainingTotals& totals) const {
  const auto tokens = static_cast<double>(totals.target_tokens);
  const auto left = seconds_left(now, start_, train_);
  return fmt::format("epoch {:.2f}  loss {:.3f}  {:.2f} steps/s  {} tokens/s{}", now.epochs, totals.mean_loss(),
                     static_cast<double>(totals.updates) / totals.seconds,
                     format_count(std::llround(tokens / totals.seconds)),
                     left ? fmt::format("  {} left", format_seconds(*left)) : "");
}

void Progress::show_update(const Moment& now, const TrainingTotals& update) {
  unshown_.add(update);
  const int columns = log::terminal_width();
  if (since_shown_.seconds() < (columns > 0 ? kSecondsBetweenRedraws : kLongestSilence)) return;
  std::string line = describe(now, std::exchange(unshown_, {}));
  since_shown_ = {};
  if (columns == 0) return log::info("step {}  {}", now.step, line);
  if (columns >= kColumnsForStep) line = fmt::format("step {}  {}", now.step, line);
  const int bar_width = std::min(kWidestBar, columns - static_cast<int>(line.size()) - 4);
  if (const double done = progress_at(now, train_); done > 0 && bar_width >= 4) {
    line = draw_bar(done, bar_width) + " " + line;
  }
  log::set_status_line(line.substr(0, columns - 1));
}

void Progress::show_summary(const Moment& now, const TrainingTotals& interval) {
  log::info("step {}  {}", now.step, describe(now, interval));
  if (log::terminal_width() > 0) return;
  unshown_ = {};
  since_shown_ = {};
}

}  // namespace nmt
