#include "nn/residual.h"

#include "base/liveness.h"

namespace nmt {

Stream Residual::forward(const Context& context, Stream input, const Norm& next, Tape* tape, Tensor room) const {
  liveness::tick();
  const Tensor normed = input.take_normed(context, norm_);
  Stream output;
  Epilogue epilogue{.dropout = dropout(context),
                    .residual = input.values,
                    .next_norm = next.weights(),
                    .normed = &output.normed,
                    .output = std::move(room)};
  if (!pre_norm_)
    epilogue.residual = context.type == at::kFloat ? normed : norm_.forward(context.backend, input.values, at::kFloat);
  const bool recomputes = context.retention == Retention::kSublayerInputs;
  output.values = branch_->forward(context, normed, &epilogue, recomputes ? nullptr : tape);
  const bool keeps_normed = context.retention == Retention::kAll && branch_->trainable();
  if (tape != nullptr) tape->push({input.values, keeps_normed ? normed : Tensor()});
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
  if (context.before_sublayer) context.before_sublayer(branch_->group());
  Tape::Frame frame = tape.pop();
  Stream input{std::move(frame[0]), std::move(frame[1])};
  const LazyTensor normed = [&] { return input.take_normed(context, norm_); };
  if (context.retention == Retention::kSublayerInputs) branch_->forward(context, normed(), nullptr, &tape);
  if (!own.values.defined()) own.values = gradient;
  const GradientOut out = pre_norm_ ? GradientOut() : GradientOut{gradient, Write::kAdd};
  const Tensor normed_gradient = branch_->backward(context, normed, std::move(own.values), out, tape);
  BranchGradient next = below != nullptr ? below->start_backward(context, gradient) : BranchGradient();
  norm_.backward(context.backend, input.values, normed_gradient, gradient, pre_norm_ ? Write::kAdd : Write::kReplace,
                 next);
  return next;
}

}  // namespace nmt
