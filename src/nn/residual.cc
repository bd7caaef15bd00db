#include "nn/residual.h"

#include "base/liveness.h"

namespace nmt {

Tensor Residual::forward(const Context& context, const Tensor& input, Tape* tape) const {
  liveness::tick();
  const Tensor normed = norm_.forward(context.backend, input, context.type);
  Epilogue epilogue{.dropout = dropout(context), .residual = input};
  if (!pre_norm_)
    epilogue.residual = context.type == at::kFloat ? normed : norm_.forward(context.backend, input, at::kFloat);
  Tensor output = branch_->forward(context, normed, &epilogue, context.recompute ? nullptr : tape);
  if (tape != nullptr) tape->push({input});
  return output;
}

void Residual::backward(const Context& context, const Tensor& gradient, Tape& tape) const {
  liveness::tick();
  const Tensor input = tape.pop().front();
  const LazyTensor normed = [&] { return norm_.forward(context.backend, input, context.type); };
  if (context.recompute) branch_->forward(context, normed(), nullptr, &tape);
  const GradientOut out = pre_norm_ ? GradientOut() : GradientOut{gradient, Write::kAdd};
  const Tensor normed_gradient = branch_->backward(context, normed, gradient, dropout(context), out, tape);
  norm_.backward(context.backend, input, normed_gradient, gradient, pre_norm_ ? Write::kAdd : Write::kReplace);
}

}  // namespace nmt
