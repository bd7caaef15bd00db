#include "train/learner.h"

namespace nmt {

Learner::Learner(const Device& device, const ModelDescription& description, const ParamsConfig& params)
    : device_(device),
      label_smoothing_(params.label_smoothing),
      model_(description.config, description.codec.source.vocabulary().size(),
             description.codec.target.vocabulary().size()),
      optimizer_(params.adam, model_.parameters()) {}

void Learner::allocate_weights() {
  model_.allocate(device_.id(), make_ops(device_.id()));
  loss_sum_ = model_.parameters().weights().new_zeros({}, at::kDouble);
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
  optimizer_.state().clear();
}

void Learner::accumulate(const Batch& batch, uint64_t dropout_key, int64_t update_tokens, bool recompute,
                         const std::function<void()>& before_backward) {
  const TrainingOptions options{dropout_key, {label_smoothing_, 1 / static_cast<double>(update_tokens)}, recompute};
  TransformerTape tape = model_.forward(batch, options, loss_sum_);
  if (before_backward) before_backward();
  model_.backward(batch, options, std::move(tape));
}

void Learner::discard() {
  model_.parameters().gradients().zero_();
  loss_sum_.zero_();
}

Learner::StepResult Learner::step(std::optional<double> learning_rate) {
  const StepResult result{loss_sum_.item<double>(), optimizer_.step(model_.ops(), learning_rate)};
  loss_sum_.zero_();
  return result;
}

}  // namespace nmt
