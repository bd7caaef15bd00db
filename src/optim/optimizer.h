#pragma once

#include <map>
#include <string>

#include "backend/backend.h"
#include "nn/parameters.h"
#include "optim/options.h"

namespace nmt {

// Adam, or Muon for the hidden matrices and Adam for the rest. Each group that trains has its own moments and step
// count, so a group that is unfrozen late starts with the same bias correction as any other.
class Optimizer {
 public:
  // Flat, and with the parameter's padding.
  struct Moments {
    const Parameter* parameter = nullptr;
    StoredTensor first;
    StoredTensor second;  // Undefined under Muon.
  };

  struct GroupState {
    std::vector<Moments> moments;
    Tensor buffer;  // Holds them all.
    int64_t steps = 0;
  };

  Optimizer(const OptimizerConfig& config, const Parameters& parameters) : config_(config), parameters_(parameters) {}

  // Drops the state of frozen groups, and creates that of the others where it is missing.
  void match_frozen_groups();
  void release();

  // A moving average of all the weights, and how far a step moves it towards them.
  struct Average {
    Tensor values;
    double share;
  };

  // Queues a step that `clip` may skip, without allocating or waiting. It zeroes the gradients, and the weights' 16-bit
  // copy and their average follow it. Stochastic rounding is a function of `rounding_key` and of a number's name and
  // place.
  void step(Backend& backend, double learning_rate, const ClipOrSkip& clip, const Average& average = {},
            uint64_t rounding_key = 0);

  // Call once it is known that the step was not skipped.
  void count_step();

  ClipOrSkip clip(const Tensor& sum_of_squares, double unscale) const {
    return {sum_of_squares, unscale, config_.global_clipnorm.value_or(HUGE_VAL)};
  }

  // By group name.
  std::map<std::string, GroupState>& state() { return state_; }
  const std::map<std::string, GroupState>& state() const { return state_; }

  const OptimizerConfig& config() const { return config_; }
  std::vector<NumberFormat> moment_formats(const Parameter& parameter) const;  // One for each that it has.

  const char* name() const { return config_.muon ? "Muon" : "Adam"; }

  // What match_frozen_groups() would hold.
  int64_t state_bytes(c10::DeviceType device) const;

 private:
  bool takes_muon(const Parameter& parameter) const { return config_.muon && parameter.hidden_blocks > 0; }
  int64_t moment_floats(const Parameter& parameter) const;

  struct Work;
  void plan_step(const Moments& moments, int64_t step, uint64_t rounding_key, Work& work) const;

  std::array<int64_t, 2> workspace_shape(c10::DeviceType device) const;

  OptimizerConfig config_;
  const Parameters& parameters_;
  std::map<std::string, GroupState> state_;
  Tensor workspace_;  // Muon's.
};

}  // namespace nmt
