#include "optim/trainable_model.h"

#include "model/allocation.h"
#include "model/losses.h"

namespace nmt {

TrainableModel::TrainableModel(const Device& device, const ModelSpec& spec, VocabularySizes vocabulary,
                               const OptimizerConfig& optimizer, double label_smoothing, at::ScalarType type)
    : device_(device),
      label_smoothing_(label_smoothing),
      model_(spec, vocabulary, type),
      optimizer_(optimizer, model_.parameters()),
      average_decay_(optimizer.moving_average_decay) {}

void TrainableModel::allocate_weights() {
  allocate_model(model_, device_);
  if (average_decay_) average_ = std::make_unique<MovingAverage>(model_.parameters(), *average_decay_);
  sums_ = model_.parameters().weights().new_zeros({2}, at::kDouble);
}

// The gradients come last, so that unfreezing leaves no hole where the smaller buffer was.
void TrainableModel::enter_stage(const std::vector<std::string>& frozen) {
  model_.parameters().freeze(frozen);
  device_.memory().release_cache();
  optimizer_.match_frozen_groups();
  model_.parameters().allocate_gradients();
}

void TrainableModel::leave_stage() {
  model_.parameters().freeze({});
  optimizer_.release();
}

void TrainableModel::accumulate(const Batch& batch, uint64_t dropout_key, const UpdateScale& scale, bool recompute,
                                const std::function<void()>& before_backward) {
  const TrainingOptions options{dropout_key, {label_smoothing_, scale.gradient_scale()}, recompute};
  accumulate_gradients(model_, batch, options, sums_[0], before_backward);
}

void TrainableModel::discard() {
  model_.parameters().gradients().zero_();
  sums_.zero_();
}

TrainableModel::StepResult TrainableModel::step(double learning_rate, const UpdateScale& scale, int64_t earlier_steps,
                                                TensorExchange* exchange) {
  if (exchange != nullptr) exchange->all_reduce_gradients(model_.parameters().gradients());
  const ClipOrSkip clip = optimizer_.clip(sums_[1], scale.unscale());
  model_.backend().sum_of_squares(model_.parameters().gradients(), clip.sum_of_squares);
  if (exchange != nullptr) {
    // All take the first worker's norm, so that they clip and skip alike however each would have rounded it.
    if (!exchange->workers().is_rank_zero()) clip.sum_of_squares.zero_();
    exchange->all_reduce(sums_);
  }
  clip.sum_of_squares.add_(sums_[0], 0);  // So that a loss that isn't finite skips the step too.
  const auto read_sums = read_later(sums_);
  optimizer_.step(
      model_.backend(), learning_rate, clip,
      average_ ? Optimizer::Average{average_->values(), average_->share_after(earlier_steps)} : Optimizer::Average());
  sums_.zero_();
  const std::vector<double> sums = read_sums();
  if (!clip.skips(sums[1])) optimizer_.count_step();
  return {sums[0], clip.norm(sums[1]), clip.skips(sums[1])};
}

void TrainableModel::dry_run_step() {
  sums_.fill_(NAN);
  step(0, {});
}

bool TrainableModel::has_finite_weights() const {
  model_.backend().sum_of_squares(model_.parameters().weights(), sums_[1]);
  return std::isfinite(read_later(sums_)()[1]);
}

}  // namespace nmt
