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

  // Clips, updates the weights and zeroes the gradients, without allocating. Returns the norm before clipping.
  // With no rate, or a norm that isn't finite, it only zeroes the gradients.
  double step(Ops& ops, std::optional<double> learning_rate);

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
