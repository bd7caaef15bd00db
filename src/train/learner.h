#pragma once

#include "model/transformer.h"
#include "optim/adam.h"
#include "runtime/device.h"
#include "train/inputs.h"

namespace nmt {

// A model with its gradients and optimizer, on a device: all the tensors that live between updates.
class Learner {
 public:
  // Takes no tensor memory yet.
  Learner(const Device& device, const ModelDescription& description, const ParamsConfig& params);

  // These two may run out of memory.
  void allocate_weights();
  void enter_stage(const Stage& stage);

  // Frees the gradients and all optimizer state.
  void leave_stage();

  // Adds one micro-batch to the gradients and to the loss. `before_backward` is called between the two halves.
  void accumulate(const Batch& batch, uint64_t dropout_key, int64_t update_tokens, bool recompute,
                  const std::function<void()>& before_backward = {});

  // Forgets what has been accumulated.
  void discard();

  struct StepResult {
    double loss_sum;
    double gradient_norm;
  };

  // Applies what has been accumulated and forgets it. With no rate, the optimizer runs but changes nothing.
  StepResult step(std::optional<double> learning_rate);

  const Device& device() const { return device_; }
  Transformer& model() { return model_; }
  const Transformer& model() const { return model_; }
  Adam& optimizer() { return optimizer_; }
  const Adam& optimizer() const { return optimizer_; }

 private:
  const Device& device_;
  double label_smoothing_;
  Transformer model_;
  Adam optimizer_;
  Tensor loss_sum_;
};

}  // namespace nmt
