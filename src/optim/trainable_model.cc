#include "optim/trainable_model.h"

#include <set>

#include "base/error.h"
#include "model/allocation.h"
#include "model/losses.h"
#include "runtime/arena.h"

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

// Reads them, and so needs no room on their device.
bool are_finite(const StoredTensor& numbers) {
  bool result = true;
  read_on_host(numbers, [&](int64_t, std::span<const float> values) {
    result = result && std::ranges::count_if(values, [](float value) { return !std::isfinite(value); }) == 0;
  });
  return result;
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

void TrainableModel::allocate_weights(Offload offload) {
  const bool on_host = offload != Offload::kNone;
  offload_ = offload;
  allocate_model(model_, device_, on_host);
  if (average_decay_) average_ = std::make_unique<MovingAverage>(model_.parameters(), *average_decay_, on_host);
  sums_ = model_.parameters().weights().new_zeros({2}, at::kDouble);
}

// The gradients come last, so that unfreezing leaves no hole where the smaller buffer was.
void TrainableModel::enter_stage(const std::vector<std::string>& frozen, Offload offload) {
  Parameters& parameters = model_.parameters();
  const bool on_host = offload != Offload::kNone;
  const bool uses_host = std::exchange(offload_, offload) != Offload::kNone || on_host;
  const auto release_caches = [&] {
    device_.memory().release_cache();
    if (uses_host) cpu_arena().release_cache();
  };
  offloader_.reset();
  parameters.freeze(frozen);
  release_caches();
  optimizer_.match_frozen_groups(on_host);
  if (uses_host) {
    if (average_) average_->move(on_host);
    parameters.move_masters(on_host);
    release_caches();
  }
  if (on_host) {
    offloader_ = std::make_unique<Offloader>(parameters, optimizer_, model_.backend(), offload);
  } else {
    parameters.allocate_gradients();
  }
}

void TrainableModel::leave_stage() {
  offloader_.reset();
  model_.parameters().freeze({});
  optimizer_.release();
}

void TrainableModel::accumulate(const Batch& batch, uint64_t dropout_key, const UpdateScale& scale, Retention retention,
                                const TokenSample* sample, const std::function<void()>& before_backward) {
  TrainingOptions options{dropout_key, {loss_.smoothing, scale.gradient_scale(), loss_.consistency}, retention, sample};
  HostGradients* on_host = host_gradients();
  if (on_host != nullptr) options.before_sublayer = std::bind_front(&HostGradients::enter, on_host);
  accumulate_gradients(model_, batch, options, sums_[0], before_backward);
  if (on_host != nullptr) on_host->leave();
}

void TrainableModel::discard() {
  if (HostGradients* on_host = host_gradients()) on_host->discard();
  model_.parameters().gradients().zero_();
  sums_.zero_();
}

void TrainableModel::add_pieces(const Tensor& tensor, bool is_on_host, Pieces& pieces) const {
  if (!tensor.defined()) return;
  for (const Tensor& piece : tensor.split(layout(offload_).buffer_bytes() / tensor.element_size()))
    pieces.push_back({piece, is_on_host});
}

void TrainableModel::change_on_device(const Pieces& pieces, const std::function<void(const Tensor&)>& change) {
  if (offloader_) return offloader_->change_on_device(pieces, change);
  for (const Offloader::Piece& piece : pieces) change(piece.values);
}

void TrainableModel::sum_gradients_of_all(TensorExchange& exchange) {
  if (!exchanges_in_pieces_) return exchange.all_reduce_gradients(model_.parameters().gradients());
  Pieces pieces;
  for (const Parameter& parameter : model_.parameters().all()) {
    const Tensor on_host = host_gradients() != nullptr ? host_gradients()->sums_of(parameter) : Tensor();
    add_pieces(on_host.defined() ? on_host : parameter.flat_gradient, on_host.defined(), pieces);
  }
  change_on_device(pieces, std::bind_front(&TensorExchange::all_reduce_gradients, &exchange));
}

// A parameter at a time, since workers at different levels lay out their buffers differently.
void TrainableModel::take_state_of_first(TensorExchange& exchange) {
  const bool on_host = offload_ != Offload::kNone;
  Pieces pieces;
  for (const Parameter& parameter : model_.parameters().all()) {
    if (!parameter.storage.is_stored_once) add_pieces(parameter.flat, parameter.is_on_host, pieces);
  }
  if (average_) add_pieces(average_->values(), on_host, pieces);
  for (const auto& [group, state] : optimizer_.state()) add_pieces(state.buffer, on_host, pieces);
  change_on_device(pieces, std::bind_front(&TensorExchange::broadcast, &exchange));
  model_.parameters().refresh_compute_copy();
}

TrainableModel::StepResult TrainableModel::step(double learning_rate, const UpdateScale& scale, int64_t earlier_steps,
                                                TensorExchange* exchange, uint64_t rounding_key) {
  HostGradients* on_host = host_gradients();
  if (on_host != nullptr) on_host->finish();
  if (exchange != nullptr) sum_gradients_of_all(*exchange);
  const ClipOrSkip clip = optimizer_.clip(sums_[1], scale.unscale());
  model_.backend().sum_of_squares(model_.parameters().gradients(), clip.sum_of_squares);
  if (on_host != nullptr) clip.sum_of_squares.add_(offloader_->sum_of_squares());
  if (exchange != nullptr) {
    // All take the first worker's norm, so that they clip and skip alike however each would have rounded it.
    if (!exchange->workers().is_rank_zero()) clip.sum_of_squares.zero_();
    exchange->all_reduce(sums_);
  }
  clip.sum_of_squares.add_(sums_[0], 0);  // So that a loss that isn't finite skips the step too.
  const auto read_sums = read_later(sums_);
  const StepSettings settings{learning_rate, clip, average_ ? average_->share_after(earlier_steps) : 0, rounding_key};
  const std::vector<ParameterStep> parts = optimizer_.next_step(average_ ? average_->values() : Tensor());
  if (offloader_) {
    offloader_->step(parts, settings, read_sums()[1]);
  } else {
    optimizer_.step(model_.backend(), parts, settings);
  }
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
  if (!is_finite(parameters.weights()) || !are_finite(parameters.host_weights())) return false;
  if (parameters.bfloat16_weights().numel() == 0) return true;
  if (!parameters.gradients().defined() || host_gradients() != nullptr)
    return are_finite(parameters.bfloat16_weights().view(at::kBFloat16));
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
