#pragma once

#include <map>
#include <string>

#include "config/config.h"
#include "model/parameters.h"
#include "ops/ops.h"

namespace nmt {

// Adam over the flat buffers. Each group that trains has its own moments and step count, so a group that is unfrozen
// late starts with the same bias correction as any other.
class Adam {
 public:
  struct GroupState {
    Tensor first_moments;
    Tensor second_moments;
    int64_t steps = 0;
  };

  Adam(const AdamConfig& config, const Parameters& parameters) : config_(config), parameters_(parameters) {}

  // Drops the state of frozen groups, and creates that of the others where it is missing.
  void match_frozen_groups();

  // Queues a step that the gate may skip, and zeroes the gradients, without allocating or waiting.
  void step(Ops& ops, double learning_rate, const StepGate& gate);

  // Call once it is known that the gate let the step through.
  void count_step();

  StepGate gate(const Tensor& sum_of_squares, double unscale) const {
    return {sum_of_squares, unscale, config_.global_clipnorm.value_or(HUGE_VAL)};
  }

  // By group name.
  std::map<std::string, GroupState>& state() { return state_; }
  const std::map<std::string, GroupState>& state() const { return state_; }

  static int64_t state_bytes(const Parameters& parameters) { return 2 * parameters.gradient_bytes(); }

 private:
  AdamConfig config_;
  const Parameters& parameters_;
  std::map<std::string, GroupState> state_;
};

}  // namespace nmt
