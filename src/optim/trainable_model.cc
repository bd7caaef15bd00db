#include "optim/trainable_model.h"

#include <set>

#include "base/error.h"
#include "model/allocation.h"
#include "model/losses.h"

namespace nmt {
namespace {

void choose_storage(Parameters& parameters, const StorageConfig& config,
                    const std::vector<std::vector<std::string>>& frozen_by_stage) {
  std::set<const Parameter*> trained;
  for (size_t stage = 0; stage < std::max<size_t>(1, frozen_by_stage.size()); ++stage) {
    parameters.freeze(frozen_by_stage.empty() ? std::vector<std::string>() : frozen_by_stage[stage]);
    for (const Parameter& parameter : parameters.all()) {
      if (parameter.trainable()) trained.insert(&parameter);
    }
  }
  parameters.freeze({});
  const bool is_asked = config.frozen_weights != NumberFormat::kFloat32;
  parameters.choose_storage([&](const Parameter& matrix) {
    const bool is_once = matrix.is_base || (is_asked && !trained.contains(&matrix) && matrix.adapted_blocks.empty());
    return WeightStorage{is_once ? config.frozen_weights : config.master_weights, is_once};
  });
  if (is_asked &&
      std::ranges::none_of(parameters.all(), [](const Parameter& each) { return each.storage.is_stored_once; }))
    throw UserError(
        "train.frozen_weights has no effect, since no matrix is frozen for the whole run. Remove it, or set model.lora "
        "or params.freeze_layers.");
}

}  // namespace

TrainableModel::TrainableModel(const Device& device, const ModelSpec& spec, VocabularySizes vocabulary,
                               const OptimizerConfig& optimizer, const LossOptions& loss, at::ScalarType type,
                               const std::vector<std::vector<std::string>>& frozen_by_stage)
    : device_(device),
      loss_(loss),
      model_(spec, vocabulary, type),
      optimizer_(optimizer, model_.parameters()),
      average_decay_(optimizer.moving_average_decay) {
  choose_storage(model_.parameters(), optimizer.storage, frozen_by_stage);
}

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

void TrainableModel::accumulate(const Batch& batch, uint64_t dropout_key, const UpdateScale& scale, Retention retention,
                                const TokenSample* sample, const std::function<void()>& before_backward) {
  const TrainingOptions options{
      dropout_key, {loss_.smoothing, scale.gradient_scale(), loss_.consistency}, retention, sample};
  accumulate_gradients(model_, batch, options, sums_[0], before_backward);
}

void TrainableModel::discard() {
  model_.parameters().gradients().zero_();
  sums_.zero_();
}

TrainableModel::StepResult TrainableModel::step(double learning_rate, const UpdateScale& scale, int64_t earlier_steps,
                                                TensorExchange* exchange, uint64_t rounding_key) {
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
      average_ ? Optimizer::Average{average_->values(), average_->share_after(earlier_steps)} : Optimizer::Average(),
      rounding_key);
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
  const Parameters& parameters = model_.parameters();
  const auto is_finite = [&](const Tensor& values) {
    model_.backend().sum_of_squares(values, sums_[1]);
    return std::isfinite(read_later(sums_)()[1]);
  };
  if (!is_finite(parameters.weights())) return false;
  if (parameters.bfloat16_weights().numel() == 0) return true;
  parameters.gradients().zero_();  // They lend their room to the widened weights.
  for (const Parameter& parameter : parameters.all()) {
    if (parameter.trainable() && !parameter.storage.is_plain())
      model_.backend().widen({parameter.padded}, {}, 1, parameter.padded_gradient);
  }
  const bool result = is_finite(parameters.gradients());
  parameters.gradients().zero_();
  return result;
}

}  // namespace nmt
