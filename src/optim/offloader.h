#pragma once

#include "optim/host_gradients.h"

namespace nmt {

// For one stage of a model whose optimizer's state is on the host: the buffers, and the work that goes through them.
// Only the constructor allocates memory on the device.
class Offloader {
 public:
  // It also allocates the gradients.
  Offloader(Parameters& parameters, const Optimizer& optimizer, Backend& backend, Offload level);
  Offloader(const Offloader&) = delete;
  Offloader& operator=(const Offloader&) = delete;
  ~Offloader() = default;

  HostGradients* host_gradients() { return host_gradients_ ? &*host_gradients_ : nullptr; }

  // Of the gradients on the host, once they are complete.
  double sum_of_squares() const;

  // Takes the step, whose clip is known by now, and zeroes the gradients on the device.
  void step(std::vector<ParameterStep> parts, const StepSettings& settings, double sum_of_squares);

  // A piece of a flat tensor, and whether it is the host's.
  struct Piece {
    Tensor values;
    bool is_on_host = false;
  };

  // Lets `change` work on each piece on the device, in their order. None is larger than a pinned buffer.
  void change_on_device(std::span<const Piece> pieces, const std::function<void(const Tensor&)>& change);

 private:
  StagedTask task_for(const ParameterStep& part, Backend& backend, const StepSettings& settings) const;

  const Parameters& parameters_;
  const Optimizer& optimizer_;
  OffloadLayout layout_;
  Backend& device_backend_;
  std::unique_ptr<Backend> host_backend_;
  Tensor room_;
  Staging staging_;  // After the room, since it waits for its copies when it goes.
  std::optional<HostGradients> host_gradients_;
};

}  // namespace nmt
