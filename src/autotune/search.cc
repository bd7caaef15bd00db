#include "autotune/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "batch/micro_batches.h"

namespace nmt {
namespace {

constexpr int64_t kCalibrationStep = 16;  // A cheap trial this much larger sharpens the model before a costly one.
constexpr double kLeastSpread = 0.9;      // Peaks of closer sizes than this give too noisy a slope.
constexpr double kShrinkAfterFailedConfirmation = 0.9;
constexpr int kHalvingsForFastest = 5;
constexpr double kWorthwhileSpeedUp = 1.03;

int64_t scaled(int64_t size, double factor) { return static_cast<int64_t>(static_cast<double>(size) * factor); }

double speed(const Trial& trial) { return static_cast<double>(trial.size) / trial.seconds; }

class Search {
 public:
  Search(const SearchSpace& space, const AutotuneConfig& config, Probe& probe)
      : space_(space), config_(config), probe_(probe), too_large_(space.largest + 1) {}

  std::optional<SearchResult> run() {
    if (!attempt(space_.smallest).fits) return std::nullopt;
    while (!is_narrow() && !timed_out()) narrow();
    SearchResult result{.batch_size = fitting(), .largest = fitting(), .end = SearchEnd::kMemory};
    if (fitting() == space_.largest) result.end = SearchEnd::kTopOfSpace;
    if (!is_narrow()) result.end = SearchEnd::kTimeout;
    if (too_large_ <= space_.largest) result.batch_size = std::max(space_.smallest, scaled(fitting(), config_.scale));
    if (config_.mode == AutotuneMode::kFastest) result.batch_size = fastest_up_to(result.batch_size);
    return confirmed(result);
  }

 private:
  int64_t fitting() const { return fitted_.back().size; }
  bool timed_out() const { return seconds_ >= config_.timeout_seconds; }

  bool is_narrow() const {
    if (too_large_ > space_.largest) return fitting() == space_.largest;
    return too_large_ - fitting() <= std::max<int64_t>(1, scaled(fitting(), config_.precision));
  }

  // A driver that spills into system memory never throws, so a peak over the limit fails too.
  Trial judged(Trial trial) {
    trial.fits = trial.fits && trial.peak_bytes <= space_.memory_limit;
    seconds_ += trial.seconds;
    return trial;
  }

  Trial attempt(int64_t size) {
    const Trial trial = judged(probe_.try_size(size));
    probe_.report(trial);
    if (!trial.fits) too_large_ = std::min(too_large_, size);
    if (trial.fits && size > fitting()) fitted_.push_back(trial);
    return trial;
  }

  // The size at which the model, put through two measured peaks, meets the limit.
  int64_t predicted() const {
    const Trial& upper = fitted_.back();
    const Trial& lower = *std::find_if(fitted_.rbegin(), fitted_.rend(), [&](const Trial& trial) {
      return trial.size <= scaled(upper.size, kLeastSpread);
    });
    const int64_t upper_growth = space_.growth(upper.size);
    const double factor = static_cast<double>(upper.peak_bytes - lower.peak_bytes) /
                          static_cast<double>(upper_growth - space_.growth(lower.size));
    return largest_passing(2 * space_.largest, [&](int64_t size) {
      return size <= upper.size || factor * static_cast<double>(space_.growth(size) - upper_growth) <=
                                       static_cast<double>(space_.memory_limit - upper.peak_bytes);
    });
  }

  // Tries just below the predicted limit, then just above. Each time that the model proves wrong, the steps away from
  // it double, until they are those of a plain bisection.
  void narrow() {
    const int64_t prediction = predicted();
    const double step = std::max(config_.precision, 0.001) * std::exp2(surprises_);
    const int64_t just_below = scaled(prediction, 1 - config_.precision / 4);
    int64_t candidate = just_below;
    if (prediction >= too_large_ && too_large_ > space_.largest) {
      candidate = space_.largest;
    } else if (prediction >= too_large_) {
      candidate = std::max(std::midpoint(fitting(), too_large_), scaled(too_large_, 1 - step));
    } else if (just_below > 2 * kCalibrationStep * fitting()) {
      candidate = kCalibrationStep * fitting();
    } else if (just_below <= scaled(fitting(), 1 + step)) {
      candidate = scaled(fitting(), 1 + step);
      if (too_large_ <= space_.largest && surprises_ > 0)
        candidate = std::min(candidate, std::midpoint(fitting(), too_large_));
    }
    candidate = std::clamp(candidate, fitting() + 1, too_large_ - 1);
    if (attempt(candidate).fits != (candidate <= prediction)) ++surprises_;
  }

  int64_t fastest_up_to(int64_t size) {
    Trial best{.size = size, .seconds = HUGE_VAL};
    for (int i = 0; i <= kHalvingsForFastest && size >= space_.smallest && !timed_out(); ++i, size /= 2) {
      const Trial trial = attempt(size);
      if (trial.fits && speed(trial) > speed(best) * kWorthwhileSpeedUp) best = trial;
    }
    return best.size;
  }

  std::optional<SearchResult> confirmed(SearchResult result) {
    while (true) {
      const Trial trial = judged(probe_.confirm(result.batch_size));
      result.peak_bytes = trial.peak_bytes;
      if (trial.fits) return result;
      probe_.report(trial);
      if (result.batch_size == space_.smallest) return std::nullopt;
      result.batch_size = std::max(space_.smallest, scaled(result.batch_size, kShrinkAfterFailedConfirmation));
      result.largest = result.batch_size;
      result.end = SearchEnd::kMemory;
    }
  }

  const SearchSpace& space_;
  const AutotuneConfig& config_;
  Probe& probe_;
  std::vector<Trial> fitted_{{.size = 0, .fits = true, .peak_bytes = space_.static_bytes}};  // By rising size.
  int64_t too_large_;
  int surprises_ = 0;
  double seconds_ = 0;
};

}  // namespace

std::optional<SearchResult> search_batch_size(const SearchSpace& space, const AutotuneConfig& config, Probe& probe) {
  return Search(space, config, probe).run();
}

}  // namespace nmt
