#include "model/sublayer.h"

#include "base/liveness.h"

namespace nmt {

Sublayer::Sublayer(Parameters& parameters, const ModelSpec& config, Norm norm, int64_t mixed_width, int64_t projections)
    : config_(config),
      type_(parameters.type()),
      norm_(norm),
      first_(parameters, "input", config.num_units, mixed_width, projections),
      second_(parameters, "output", mixed_width, config.num_units),
      name_(parameters.groups().back().name) {}

Tensor Sublayer::finish(Backend& backend, const Tensor& input, const Tensor& normed, const Tensor& mixed,
                        const Dropout& dropout) const {
  liveness::tick();
  Tensor residual = input;
  if (!config_.pre_norm) residual = type_ == at::kFloat ? normed : norm_.forward(backend, input, at::kFloat);
  Tensor output = input.new_empty(input.sizes());
  backend.linear(mixed, second_.weight(), {.bias = second_.bias(), .dropout = dropout}, residual, output);
  return output;
}

Tensor Sublayer::forward(const Pass& pass, const Tensor& input, SublayerTape* tape) const {
  const Tensor normed = norm_.forward(pass.backend, input, type_);
  SublayerTape made{.input = input};
  mix(pass, normed, made);
  Tensor output = finish(pass.backend, input, normed, made.mixed, dropout_at(pass, config_.dropout, "output"));
  if (!keeps_mixed() || !second_.trainable()) made.mixed.reset();
  if (tape != nullptr) *tape = pass.recompute ? SublayerTape{.input = input} : made;
  return output;
}

Tensor Sublayer::decode(const DecodingStep& step, const Tensor& input, Tensor& cache) const {
  const Tensor normed = norm_.forward(step.backend, input, type_);
  return finish(step.backend, input, normed, mix_step(step, normed, cache), {});
}

// Returns the gradient of `mixed`, and takes `mixed` off the tape.
Tensor Sublayer::second_backward(const Pass& pass, SublayerTape& tape, const Tensor& gradient) const {
  const Dropout dropout = dropout_at(pass, config_.dropout, "output");
  const Tensor dropped =
      dropout.rate > 0 || type_ != at::kFloat ? gradient.new_empty(gradient.sizes(), type_) : Tensor();
  pass.backend.activate_backward({.dropout = dropout}, {}, gradient, dropped, second_.bias_gradient());
  const Tensor& branch_gradient = dropped.defined() ? dropped : gradient;
  if (second_.trainable() && !tape.mixed.defined()) restore_mixed(pass, tape);
  second_.add_weight_gradient(pass.backend, branch_gradient, tape.mixed);
  tape.mixed.reset();
  return pass.backend.matmul(branch_gradient, second_.weight());
}

void Sublayer::backward(const Pass& pass, SublayerTape tape, const Tensor& gradient) const {
  liveness::tick();
  Backend& backend = pass.backend;
  if (!tape.projected.defined()) mix(pass, norm_.forward(backend, tape.input, type_), tape);
  const Tensor projected_gradient = mix_backward(pass, tape, second_backward(pass, tape, gradient));
  tape.projected.reset();
  tape.projected_memory.reset();
  tape.saved.clear();
  if (first_.trainable())
    first_.add_weight_gradient(backend, projected_gradient, norm_.forward(backend, tape.input, type_));
  if (config_.pre_norm) {
    norm_.backward_adding(backend, tape.input, backend.matmul(projected_gradient, first_.weight()), gradient);
  } else {
    backend.gemm(projected_gradient, first_.weight(), gradient, Write::kAdd);
    norm_.backward(backend, tape.input, gradient);
  }
}

}  // namespace nmt
