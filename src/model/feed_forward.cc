#include "model/sublayer.h"

namespace nmt {
namespace {

Activation kernel_activation(FfnActivation activation) {
  if (activation == FfnActivation::kRelu) return Activation::kRelu;
  return activation == FfnActivation::kGelu ? Activation::kGelu : Activation::kSwish;
}

// Keeps one wide tensor, `projected`. ReLU works in place on it, since its backward needs only its output.
class FeedForward final : public Sublayer {
 public:
  FeedForward(Parameters& parameters, const ModelSpec& config, Norm norm)
      : Sublayer(parameters, config, norm, config.ffn_inner_dim, 1),
        activation_(kernel_activation(config.ffn_activation)) {}

  SublayerWidths widths() const override {
    const int64_t inner = config().ffn_inner_dim;
    return {.made = keeps_mixed() ? inner : 2 * inner,
            .kept = inner,
            .working = inner + (config().dropout > 0 || type() != at::kFloat ? config().num_units : 0)};
  }

 protected:
  void mix(const Pass& pass, const Tensor& normed, SublayerTape& tape) const override {
    if (keeps_mixed()) {
      tape.mixed = tape.projected = first().forward(pass.backend, normed, activation_, pointwise(pass).dropout);
    } else {
      tape.projected = first().product(pass.backend, normed);
      restore_mixed(pass, tape);
    }
  }

  bool keeps_mixed() const override { return activation_ == Activation::kRelu; }

  void restore_mixed(const Pass& pass, SublayerTape& tape) const override {
    tape.mixed = tape.projected.new_empty(tape.projected.sizes());
    pass.backend.activate(pointwise(pass), tape.projected, {}, tape.mixed);
  }

  Tensor mix_backward(const Pass& pass, const SublayerTape& tape, const Tensor& mixed_gradient) const override {
    pass.backend.activate_backward(pointwise(pass), tape.projected, mixed_gradient, mixed_gradient,
                                   first().bias_gradient());
    return mixed_gradient;
  }

  Tensor mix_step(const DecodingStep& step, const Tensor& normed, Tensor& /*cache*/) const override {
    if (keeps_mixed()) return first().forward(step.backend, normed, activation_);
    Tensor hidden = first().product(step.backend, normed);
    step.backend.activate({.bias = first().bias(), .activation = activation_}, hidden, {}, hidden);
    return hidden;
  }

 private:
  Pointwise pointwise(const Pass& pass) const {
    return {first().bias(), activation_, dropout_at(pass, config().ffn_dropout, "hidden")};
  }

  Activation activation_;
};

}  // namespace

std::unique_ptr<Sublayer> make_feed_forward(Parameters& parameters, const ModelSpec& config, Norm norm) {
  return std::make_unique<FeedForward>(parameters, config, norm);
}

}  // namespace nmt
