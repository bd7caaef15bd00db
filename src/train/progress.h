#pragma once

#include "base/stopwatch.h"
#include "formats/train_state.h"
#include "train/timeline.h"

namespace nmt {

// Shows how training goes: a bar on a terminal, and plain lines everywhere.
class Progress {
 public:
  Progress(const TrainConfig& train, const Moment& start) : train_(train), start_(start) {}
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show_update(const Moment& now, const TrainingTotals& update);
  void show_summary(const Moment& now, const TrainingTotals& interval);

 private:
  std::string describe(const Moment& now, const TrainingTotals& totals) const;

  const TrainConfig& train_;
  Moment start_;
  TrainingTotals unshown_;
  Stopwatch since_shown_;
};

}  // namespace nmt
