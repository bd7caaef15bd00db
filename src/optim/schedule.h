#pragma once

#include "optim/options.h"

namespace nmt {

// The learning rate of each update, by OpenNMT-tf's formulas where it has them.
class Schedule {
 public:
  Schedule(const ScheduleConfig& config, int64_t model_width, int64_t updates_per_epoch);

  // `step` updates are done, and `progress` (0 to 1) of the run.
  double rate(int64_t step, double progress) const;

  // At the end of the warm-up.
  double peak_rate() const;

 private:
  double factor(double step, double progress) const;
  bool is_warming(double step) const { return config_.warmup.amount > 0 && step < warmup_steps_; }

  ScheduleConfig config_;
  double model_width_;
  double warmup_steps_;
};

}  // namespace nmt
