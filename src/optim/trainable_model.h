#pragma once

#include "batch/token_sample.h"
#include "distributed/tensor_exchange.h"
#include "model/transformer.h"
#include "optim/moving_average.h"
#include "optim/offloader.h"
#include "runtime/device.h"

namespace nmt {

// What each token's loss is multiplied by in backward.
struct UpdateScale {
  int64_t tokens = 1;                // The update's real target tokens.
  std::optional<double> loss_scale;  // For float16.

  double gradient_scale() const { return loss_scale.value_or(1 / static_cast<double>(tokens)); }
  double unscale() const { return loss_scale ? 1 / (*loss_scale * static_cast<double>(tokens)) : 1; }
};

// A model with its gradients and optimizer, on a device: all the tensors that live between updates.
class TrainableModel {
 public:
  // Takes no tensor memory yet. `frozen_by_stage` tells which weights never train.
  TrainableModel(const Device& device, const ModelSpec& spec, VocabularySizes vocabulary,
                 const OptimizerConfig& optimizer, const LossOptions& loss, at::ScalarType type,
                 const std::vector<std::vector<std::string>>& frozen_by_stage = {});

  // These two may run out of memory. Whatever exists moves to where the level wants it.
  void allocate_weights(Offload offload = Offload::kNone);
  void enter_stage(const std::vector<std::string>& frozen, Offload offload = Offload::kNone);

  // Frees the gradients and all optimizer state.
  void leave_stage();

  // Adds one micro-batch to the gradients and to the loss. `before_backward` is called between the two halves.
  void accumulate(const Batch& batch, uint64_t dropout_key, const UpdateScale& scale, Retention retention,
                  const TokenSample* sample = nullptr, const std::function<void()>& before_backward = {});

  // Forgets what has been accumulated.
  void discard();

  struct StepResult {
    double loss_sum;
    double gradient_norm;  // Before clipping.
    bool overflowed;       // Then neither the weights nor the optimizer changed.
  };

  // Applies what has been accumulated and forgets it. This is an update's only wait for a GPU: it comes when all the
  // work is queued, and ends before the optimizer's does, unless that is offloaded. With `exchange`, it applies the sum
  // over all workers.
  StepResult step(double learning_rate, const UpdateScale& scale, int64_t earlier_steps = 0,
                  TensorExchange* exchange = nullptr, uint64_t rounding_key = 0);

  // Runs the same kernels with the step skipped, and forgets what has been accumulated.
  void dry_run_step();

  // Gradients on the host are exchanged in pieces. If any worker has those, all must cut theirs alike.
  void exchange_in_pieces(bool is_needed) { exchanges_in_pieces_ = is_needed; }

  // Gives the first worker's weights, moments and average to all.
  void take_state_of_first(TensorExchange& exchange);

  // It may zero the gradients.
  bool has_finite_weights() const;

  const Device& device() const { return device_; }
  const LossOptions& loss() const { return loss_; }  // Without its gradient scale.
  bool keeps_average() const { return average_decay_.has_value(); }
  Offload offload() const { return offload_; }
  OffloadLayout layout(Offload level) const { return {model_.parameters(), optimizer_, level}; }
  RestingMemory resting() const { return layout(offload_).resting(device_.id().type()); }
  const MovingAverage* average() const { return average_.get(); }  // Null without one.
  Transformer& model() { return model_; }
  const Transformer& model() const { return model_; }
  Optimizer& optimizer() { return optimizer_; }
  const Optimizer& optimizer() const { return optimizer_; }

 private:
  using Pieces = std::vector<Offloader::Piece>;

  HostGradients* host_gradients() const { return offloader_ ? offloader_->host_gradients() : nullptr; }
  void add_pieces(const Tensor& tensor, bool is_on_host, Pieces& pieces) const;
  void change_on_device(const Pieces& pieces, const std::function<void(const Tensor&)>& change);
  void sum_gradients_of_all(TensorExchange& exchange);

  const Device& device_;
  LossOptions loss_;
  Transformer model_;
  Optimizer optimizer_;
  std::optional<double> average_decay_;
  std::unique_ptr<MovingAverage> average_;
  Tensor sums_;  // Float64: the loss, and the squares of the gradients.
  Offload offload_ = Offload::kNone;
  std::unique_ptr<Offloader> offloader_;  // Null unless a stage offloads.
  bool exchanges_in_pieces_ = false;
};

}  // namespace nmt
