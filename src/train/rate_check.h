#pragma once

#include <cmath>

#include "optim/schedule.h"
#include "run/train_state.h"

// Warnings of a learning rate that can't work.
namespace nmt {

// `is_untrained` says that the weights are random, which takes a higher rate than adapting a model does.
void warn_of_rate(const Schedule& schedule, DecayType decay_type, bool is_untrained);

// Warns once when the training loss has risen far above that of guessing.
class LossWatch {
 public:
  explicit LossWatch(int64_t vocabulary_size) : guessing_(std::log(static_cast<double>(vocabulary_size))) {}

  void add_update(const TrainingTotals& update);

 private:
  double guessing_;
  std::optional<double> first_;  // Of this start.
  int64_t bad_in_a_row_ = 0;
  bool has_warned_ = false;
};

}  // namespace nmt
