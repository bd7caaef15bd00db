#pragma once

#include "nn/parameters.h"

namespace nmt {

// An exponential moving average of the plain weights, by OpenNMT-tf's rule. Only the constructor and move() allocate
// memory on the device.
class MovingAverage {
 public:
  MovingAverage(const Parameters& parameters, double decay, bool on_host = false);

  // Call whenever the weights' masters move.
  void move(bool to_host);

  void restart() const;

  // How far the optimizer moves it towards the weights. The decay starts low, so that the first weights soon fade.
  double share_after(int64_t earlier_steps) const {
    const auto steps = static_cast<double>(earlier_steps);
    return 1 - std::min(decay_, (1 + steps) / (10 + steps));
  }

  // Exchanges the average and the model's weights, exactly.
  void swap() const;

  const Tensor& values() const { return average_; }
  Tensor of(const Parameter& parameter) const { return parameter.view_of(parameter.part_of_plain(average_)); }

 private:
  const Parameters& parameters_;
  double decay_;
  bool is_on_host_;
  Tensor average_;
};

}  // namespace nmt
