#include "nn/feed_forward.h"

namespace nmt {
namespace {

// For FfnActivation's enumerators.
constexpr std::array kKernelActivations = {Activation::kRelu, Activation::kGelu, Activation::kSwish,
                                           Activation::kGeluTanh};

}  // namespace

FeedForward::FeedForward(const Parameters& parameters, const std::string& name, const ModelSpec& model, Side side)
    : input_(parameters, name + "/input", model.lora),
      output_(parameters, name + "/output", model.lora),
      activation_(kKernelActivations.at(static_cast<size_t>(model.stack(side).ffn_activation))),
      gated_(model.stack(side).ffn_gated),
      dropout_(model.ffn_dropout) {}

Pointwise FeedForward::pointwise(const Context& context) const {
  return {input_.bias(), activation_, context.dropout(dropout_, group(), "hidden"), gated_};
}

Tensor FeedForward::hidden_from(const Context& context, const Tensor& kept, bool may_overwrite) const {
  if (fuses_activation()) return kept;
  Tensor hidden = may_overwrite && !gated_ ? kept : kept.new_empty({kept.size(0), kept.size(1) / (gated_ ? 2 : 1)});
  context.backend.activate(pointwise(context), kept, {}, hidden);
  return hidden;
}

Tensor FeedForward::forward(const Context& context, const Tensor& input, const Epilogue* epilogue, Tape* tape) const {
  Backend& backend = context.backend;
  const bool keeps_mask =
      tape != nullptr && context.retention == Retention::kAll && fuses_activation() && !output_.has_adapter();
  const Epilogue relu{.activation = activation_,
                      .dropout = pointwise(context).dropout,
                      .relu_mask = keeps_mask ? backend.new_relu_mask(input, input_.outputs()) : Tensor()};
  const Tensor kept = fuses_activation() ? input_.in(context).forward(backend, input, relu)
                                         : input_.in(context).multiply(backend, input);
  if (tape != nullptr) tape->push({kept, relu.relu_mask});
  if (epilogue == nullptr) return {};
  return output_.in(context).forward(backend, hidden_from(context, kept, /*may_overwrite=*/tape == nullptr), *epilogue);
}

// That of the first GEMM's result. The frame is freed on return, before that GEMM's backward takes memory.
Tensor FeedForward::wide_gradient(const Context& context, Tensor gradient, Tape::Frame frame) const {
  Backend& backend = context.backend;
  const Tensor& kept = frame[0];
  Pointwise step = pointwise(context);
  step.relu_mask = frame[1];
  if (step.relu_mask.defined())
    return output_.backward_through_relu(backend, kept, gradient, step, input_.bias_gradient());
  const Tensor hidden_gradient = output_.in(context).multiply_backward(
      backend, [&] { return hidden_from(context, kept, /*may_overwrite=*/false); }, gradient);
  gradient.reset();
  Tensor result = gated_ ? kept : hidden_gradient;  // Whichever has the right width is overwritten.
  backend.activate_backward(step, kept, hidden_gradient, result, input_.bias_gradient());
  return result;
}

Tensor FeedForward::backward(const Context& context, const LazyTensor& input, Tensor gradient, const GradientOut& out,
                             Tape& tape) const {
  const Tensor wide = wide_gradient(context, std::move(gradient), tape.pop());
  return input_.in(context).multiply_backward(context.backend, input, wide, out);
}

}  // namespace nmt
