#include "train/rate_check.h"

#include "base/log.h"

namespace nmt {

// Adam moves each weight by about the rate in a step, and Muon is scaled to match. Weights are around 0.05.
void warn_of_rate(const Schedule& schedule, DecayType decay_type, bool is_untrained) {
  constexpr double kHighestRate = 0.05;
  const double lowest_rate = is_untrained ? 2e-5 : 5e-7;
  const double peak = schedule.peak_rate();
  const bool is_scale = decay_type == DecayType::kNoam || decay_type == DecayType::kRsqrt;
  if (peak > kHighestRate) {
    log::warning_once(fmt::format(
        "the learning rate reaches {:.3g}, which is too high to learn at. Lower params.learning_rate{}.", peak,
        is_scale ? ", or lengthen the warm-up" : " to about 0.001; a value such as 2.0 is only for NoamDecay"));
  } else if (peak < lowest_rate) {
    log::warning_once(fmt::format(
        "the learning rate never passes {:.3g}, which is too low to learn at. Raise params.learning_rate{}.", peak,
        is_scale ? "; this schedule takes it as a scale, such as 2.0 for NoamDecay" : ""));
  }
}

void LossWatch::add_update(const TrainingTotals& update) {
  constexpr int64_t kUpdatesToBeSure = 10;
  if (update.skipped_updates > 0) return;
  const double loss = update.mean_loss();
  first_ = first_.value_or(loss);
  bad_in_a_row_ = loss > 1.5 * guessing_ && loss > 1.2 * *first_ ? bad_in_a_row_ + 1 : 0;
  if (bad_in_a_row_ < kUpdatesToBeSure || std::exchange(has_warned_, true)) return;
  log::warning(
      "the loss has risen to {:.1f}, and guessing would give {:.1f}. Lower params.learning_rate, and go on from a "
      "checkpoint before the rise.",
      loss, guessing_);
}

}  // namespace nmt
