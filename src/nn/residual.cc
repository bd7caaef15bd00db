#include "nn/residual.h"

#include "base/liveness.h"

namespace nmt {

Stream Residual::forward(const Context& context, Stream input, const Norm& next, Tape* tape) const {
  liveness::tick();
  const Tensor normed = input.take_normed(context, norm_);
  Stream output;
  Epilogue epilogue{
      .dropout = dropout(context), .residual = input.values, .next_norm = next.weights(), .normed = &output.normed};
  if (!pre_norm_)
    epilogue.residual = context.type == at::kFloat ? normed : norm_.forward(context.backend, input.values, at::kFloat);
  output.values = branch_->forward(context, normed, &epilogue, context.recompute ? nullptr : tape);
  if (tape != nullptr) tape->push({input.values});
  return output;
}

// In float32 and without dropout, the branch's gradient is the stream's own.
BranchGradient Residual::start_backward(const Context& context, const Tensor& gradient) const {
  const Dropout own = dropout(context);
  return {own,
          own.rate > 0 || context.type != at::kFloat ? gradient.new_empty(gradient.sizes(), context.type) : Tensor(),
          branch_->last_linear().bias_gradient()};
}

BranchGradient Residual::backward(const Context& context, const Tensor& gradient, BranchGradient own,
                                  const Residual* below, Tape& tape) const {
  liveness::tick();
  const Tensor input = tape.pop().front();
  const LazyTensor normed = [&] { return norm_.forward(context.backend, input, context.type); };
  if (context.recompute) branch_->forward(context, normed(), nullptr, &tape);
  if (!own.values.defined()) own.values = gradient;
  const GradientOut out = pre_norm_ ? GradientOut() : GradientOut{gradient, Write::kAdd};
  const Tensor normed_gradient = branch_->backward(context, normed, std::move(own.values), out, tape);
  BranchGradient next = below != nullptr ? below->start_backward(context, gradient) : BranchGradient();
  norm_.backward(context.backend, input, normed_gradient, gradient, pre_norm_ ? Write::kAdd : Write::kReplace, next);
  return next;
}

}  // namespace nmt
