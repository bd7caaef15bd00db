#pragma once

#include "nn/parameters.h"

namespace nmt {

// An exponential moving average of the plain weights, by OpenNMT-tf's rule. Only the constructor allocates.
class MovingAverage {
 public:
  MovingAverage(const Parameters& parameters, double decay)
      : parameters_(parameters), decay_(decay), average_(parameters.weights().clone()) {}

  void restart() const { average_.copy_(parameters_.weights()); }

  // How far the optimizer moves it towards the weights. The decay starts low, so that the first weights soon fade.
  double share_after(int64_t earlier_steps) const {
    const auto steps = static_cast<double>(earlier_steps);
    return 1 - std::min(decay_, (1 + steps) / (10 + steps));
  }

  // Exchanges the average and the model's weights, exactly.
  void swap() const {
    const Tensor ours = average_.view(at::kInt);
    const Tensor theirs = parameters_.weights().view(at::kInt);
    ours.bitwise_xor_(theirs.bitwise_xor_(ours.bitwise_xor_(theirs)));
    parameters_.refresh_compute_copy();
  }

  const Tensor& values() const { return average_; }
  Tensor of(const Parameter& parameter) const {
    return parameter.view_of(average_.slice(0, parameter.value.storage_offset()));
  }

 private:
  const Parameters& parameters_;
  double decay_;
  Tensor average_;
};

}  // namespace nmt
