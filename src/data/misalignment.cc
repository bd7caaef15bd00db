#include "data/misalignment.h"

#include <cmath>

namespace nmt {
namespace {

constexpr double kWindowLines = 200;
constexpr double kLeastCorrelation = 0.35;  // Aligned text has about 0.8; chance gives 0, give or take 0.07.
constexpr double kLeastVariance = 0.02;     // Lines of one length, as in a sorted corpus, tell nothing.
constexpr int64_t kFewestWindows = 3;       // Fewer are a noisy page, unless they last to the end.

}  // namespace

bool MisalignmentDetector::Window::is_unrelated() const {
  const auto covariance = [&](double both, double first, double second) {
    return (both - first * second / count) / count;
  };
  const double source_variance = covariance(source_squares, source, source);
  const double target_variance = covariance(target_squares, target, target);
  return std::min(source_variance, target_variance) > kLeastVariance &&
         covariance(products, source, target) < kLeastCorrelation * std::sqrt(source_variance * target_variance);
}

void MisalignmentDetector::add(int64_t line, size_t source_length, size_t target_length) {
  const double source = std::log(static_cast<double>(source_length));
  const double target = std::log(static_cast<double>(target_length));
  if (window_.count == 0) window_.first_line = line;
  line_ = line;
  window_.count += 1;
  window_.source += source;
  window_.target += target;
  window_.source_squares += source * source;
  window_.target_squares += target * target;
  window_.products += source * target;
  if (window_.count == kWindowLines) close_window();
}

void MisalignmentDetector::close_window() {
  if (window_.is_unrelated()) {
    if (stretch_windows_++ == 0) stretch_ = {part_, window_.first_line};
    stretch_.last_line = line_;
  } else {
    close_stretch(kFewestWindows);
  }
  window_ = {};
}

void MisalignmentDetector::close_stretch(int64_t fewest_windows) {
  const auto length = [](const Misalignment& found) { return found.last_line - found.first_line; };
  if (stretch_windows_ >= fewest_windows && length(stretch_) > length(longest_.value_or(Misalignment{})))
    longest_ = stretch_;
  stretch_windows_ = 0;
}

std::optional<Misalignment> MisalignmentDetector::finish() {
  if (window_.count >= kWindowLines / 2) close_window();
  stretch_.last_line = line_;
  close_stretch(1);
  return longest_;
}

}  // namespace nmt
