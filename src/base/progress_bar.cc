#include "base/progress_bar.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/units.h"

namespace nmt {
namespace {

constexpr int64_t kLinesBetweenLooks = 1000;  // At the clock.
constexpr double kSecondsBetweenBars = 0.2;
constexpr double kSecondsBetweenLines = 30;
constexpr int kBarWidth = 20;

}  // namespace

std::string draw_bar(double share_done, int width) {
  return fmt::format("[{:<{}}]", std::string(std::lround(std::clamp(share_done, 0.0, 1.0) * width), '#'), width);
}

ProgressBar::~ProgressBar() { log::set_status_line(""); }

void ProgressBar::advance(int64_t amount, bool is_slow) {
  done_ += amount;
  if (done_ == 0 || (done_ < next_look_ && !is_slow)) return;
  next_look_ = done_ + kLinesBetweenLooks;
  const int columns = log::terminal_width();
  if (since_shown_.seconds() < (columns > 0 ? kSecondsBetweenBars : kSecondsBetweenLines)) return;
  since_shown_ = {};
  std::string line = label_ + ": " + (unit_ == Unit::kBytes ? format_bytes(done_) : format_count(done_) + " lines");
  if (total_ > 0) {
    const double share = static_cast<double>(done_) / static_cast<double>(total_);
    line += fmt::format(", {:.0f}%, {} left", 100 * share,
                        format_seconds(since_start_.seconds() * std::max(0.0, 1 / share - 1)));
    if (columns > 0) line = draw_bar(share, kBarWidth) + " " + line;
  }
  if (columns == 0) return log::info("{}", line);
  log::set_status_line(line.substr(0, columns - 1));
}

}  // namespace nmt
