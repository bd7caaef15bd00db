#include "train/learner.h"

#include "budget/split.h"
#include "train/model_setup.h"

namespace nmt {

Learner::Learner(const Device& device, const ModelDescription& description, const Config& config, at::ScalarType type)
    : device_(device),
      label_smoothing_(config.params.label_smoothing),
      model_(description.config, description.codec.source.vocabulary().size(),
             description.codec.target.vocabulary().size(), type),
      optimizer_(config.params.optimizer, model_.parameters()),
      average_decay_(config.train.moving_average_decay) {}

void Learner::allocate_weights() {
  allocate_model(model_, device_);
  if (average_decay_) average_ = std::make_unique<MovingAverage>(model_.parameters(), *average_decay_);
  sums_ = model_.parameters().weights().new_zeros({2}, at::kDouble);
}

// The gradients come last, so that unfreezing leaves no hole where the smaller buffer was.
void Learner::enter_stage(const Stage& stage) {
  model_.parameters().freeze(stage.freeze_layers);
  device_.memory().release_cache();
  optimizer_.match_frozen_groups();
  model_.parameters().allocate_gradients();
}

void Learner::leave_stage() {
  model_.parameters().freeze({});
  optimizer_.release();
}

void Learner::accumulate(const Batch& batch, uint64_t dropout_key, const UpdateScale& scale, bool recompute,
                         const std::function<void()>& before_backward) {
  const TrainingOptions options{dropout_key, {label_smoothing_, scale.gradient_scale()}, recompute};
  TransformerTape tape = model_.forward(batch, options, sums_[0]);
  if (before_backward) before_backward();
  model_.backward(options, std::move(tape));
}

void Learner::discard() {
  model_.parameters().gradients().zero_();
  sums_.zero_();
}

Learner::StepResult Learner::step(double learning_rate, const UpdateScale& scale, TensorExchange* exchange) {
  if (exchange != nullptr) exchange->sum_gradients(model_.parameters().gradients());
  const StepGate gate = optimizer_.gate(sums_[1], scale.unscale());
  model_.ops().sum_of_squares(model_.parameters().gradients(), gate.sum_of_squares);
  if (exchange != nullptr) {
    // All take the first worker's norm, so that they clip and skip alike however each would have rounded it.
    if (!exchange->team().is_first()) gate.sum_of_squares.zero_();
    exchange->sum(sums_);
  }
  gate.sum_of_squares.add_(sums_[0], 0);  // So that a loss that isn't finite closes the gate too.
  const auto read_sums = read_later(sums_);
  optimizer_.step(model_.ops(), learning_rate, gate);
  model_.parameters().refresh_factors();
  sums_.zero_();
  const std::vector<double> sums = read_sums();
  if (!gate.skips(sums[1])) optimizer_.count_step();
  return {sums[0], gate.norm(sums[1]), gate.skips(sums[1])};
}

void Learner::rehearse_step() {
  sums_.fill_(NAN);
  step(0, {});
}

bool Learner::has_finite_weights() const {
  model_.ops().sum_of_squares(model_.parameters().weights(), sums_[1]);
  return std::isfinite(read_later(sums_)()[1]);
}

int64_t Learner::most_pairs(BatchLimit size) const {
  return model_.ops().charges_per_sentence() ? pair_cap(size) : INT64_MAX;
}

}  // namespace nmt
