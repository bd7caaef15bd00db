#pragma once

#include <map>
#include <string>

#include "backend/backend.h"
#include "nn/parameters.h"
#include "optim/options.h"

namespace nmt {

// One parameter's part in a step, or that of a run of its numbers. All tensors are flat.
struct ParameterStep {
  const Parameter* parameter = nullptr;
  int64_t step = 0;          // From 1.
  int64_t first_number = 0;  // A multiple of kMomentBlock.
  Tensor weights;
  Tensor gradients;  // Without these and the moments, the weights stay, and only the last two follow them.
  StoredTensor first_moments;
  StoredTensor second_moments;  // Undefined under Muon.
  Tensor copy;                  // Optional: the weights in 16 bits.
  Tensor average;               // Optional.
};

// What is the same for all of them.
struct StepSettings {
  double learning_rate = 0;
  ClipOrSkip clip;
  double average_share = 0;   // How far a moving average moves towards the weights.
  uint64_t rounding_key = 0;  // Stochastic rounding is a function of this, and of a number's name and place.
};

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

  // Drops the state of frozen groups, creates that of the others where it is missing, and moves it if need be.
  void match_frozen_groups(bool on_host = false);
  void release();

  // The parts of the next step. `average` is optional, and has all the plain weights' moving average.
  std::vector<ParameterStep> next_step(const Tensor& average = {}) const;

  // Queues these parts, which the clip may skip, without allocating or waiting. It zeroes their gradients.
  void step(Backend& backend, std::span<const ParameterStep> parts, const StepSettings& settings) const;

  // Call once it is known that the step was not skipped.
  void count_step();

  ClipOrSkip clip(const Tensor& sum_of_squares, double unscale) const {
    return {sum_of_squares, unscale, config_.global_clipnorm.value_or(HUGE_VAL)};
  }

  // By group name.
  std::map<std::string, GroupState>& state() { return state_; }
  const std::map<std::string, GroupState>& state() const { return state_; }

  // Keras adds epsilon before it corrects the second moment's bias, which makes it larger in the first steps.
  void use_epsilon_of_keras() { has_epsilon_of_keras_ = true; }

  const OptimizerConfig& config() const { return config_; }
  std::vector<NumberFormat> moment_formats(const Parameter& parameter) const;  // One for each that it has.

  const char* name() const { return config_.muon ? "Muon" : "Adam"; }

  // What match_frozen_groups() would hold. Muon's workspace is always on the device.
  int64_t moment_bytes(const Parameter& parameter) const;
  int64_t workspace_bytes(c10::DeviceType device) const;

  bool takes_muon(const Parameter& parameter) const { return config_.muon && parameter.hidden_blocks > 0; }

 private:
  void lay_out(GroupState& state, const Tensor& buffer) const;

  struct Work;
  void plan_step(const ParameterStep& part, uint64_t rounding_key, Work& work) const;

  std::array<int64_t, 2> workspace_shape(c10::DeviceType device) const;

  OptimizerConfig config_;
  const Parameters& parameters_;
  std::map<std::string, GroupState> state_;
  Tensor workspace_;  // Muon's.
  bool has_epsilon_of_keras_ = false;
};

}  // namespace nmt
