#include "model/stack.h"

#include <algorithm>

#include "nn/attention.h"
#include "nn/feed_forward.h"

namespace nmt {
namespace {

std::unique_ptr<Branch> make_branch(const Parameters& parameters, const SublayerSpec& sublayer, const ModelSpec& model,
                                    Side side, const Positions& positions) {
  if (sublayer.kind == SublayerKind::kFeedForward)
    return std::make_unique<FeedForward>(parameters, sublayer.group_name, model, side);
  return std::make_unique<Attention>(parameters, sublayer, model, side, positions);
}

}  // namespace

Stack::Stack(const Parameters& parameters, const ModelSpec& model, Side side)
    : name_(stack_name(side)),
      dropout_(model.dropout),
      positions_(parameters, model, side),
      embedding_(parameters, model, side, positions_) {
  const bool pre_norm = model.stack(side).pre_norm;
  for (const SublayerSpec& sublayer : sublayers_of(model, side)) {
    const Norm own(parameters, sublayer.group_name + "/layer_norm", model.norm_epsilon);
    // With post-norm, a sublayer's own norm is applied by whatever follows it.
    sublayers_.emplace_back(make_branch(parameters, sublayer, model, side, positions_),
                            pre_norm ? own : std::exchange(final_norm_, own), pre_norm, model.dropout);
  }
  if (pre_norm) final_norm_ = Norm(parameters, name_ + "/layer_norm", model.norm_epsilon);
}

bool Stack::has_trainable_layers() const {
  return final_norm_.trainable() || std::ranges::any_of(sublayers_, &Residual::trainable);
}

// Backward stops at this sublayer, since nothing below it needs a gradient.
size_t Stack::first_with_gradient(const Context& context) const {
  const auto first = std::ranges::find_if(sublayers_, [&](const Residual& sublayer) {
    return embedding_.trainable() || sublayer.trainable() || (context.encoder_trains && sublayer.reads_encoder());
  });
  return first - sublayers_.begin();
}

Dropout Stack::embedding_dropout(const Context& context) const {
  return has_trainable_layers() ? context.dropout(dropout_, name_, "embedding") : Dropout();
}

Tensor Stack::forward(const Context& context, Tape* tape) const {
  Stream stream{embedding_.forward(context, embedding_dropout(context))};
  const size_t first_kept = first_with_gradient(context);
  // With recomputation, only these last. Taken one by one among the temporaries, they would leave holes that
  // nothing fits.
  std::vector<Tensor> outputs(sublayers_.size());
  if (tape != nullptr && context.retention == Retention::kSublayerInputs) {
    for (Tensor& output : std::span(outputs).subspan(first_kept))
      output = stream.values.new_empty(stream.values.sizes());
  }
  for (size_t i = 0; i < sublayers_.size(); ++i) {
    const Norm& next = i + 1 < sublayers_.size() ? sublayers_[i + 1].norm() : final_norm_;
    stream = sublayers_[i].forward(context, std::move(stream), next, i >= first_kept ? tape : nullptr,
                                   std::move(outputs[i]));
  }
  if (tape != nullptr) tape->push({stream.values});
  return stream.take_normed(context, final_norm_);
}

void Stack::backward(const Context& context, const Tensor& gradient, Tape& tape) const {
  const size_t first_kept = first_with_gradient(context);
  BranchGradient branch =
      first_kept < sublayers_.size() ? sublayers_.back().start_backward(context, gradient) : BranchGradient();
  final_norm_.backward(context.backend, tape.pop().front(), gradient, gradient, Write::kReplace, branch);
  for (size_t i = sublayers_.size(); i-- > first_kept;)
    branch = sublayers_[i].backward(context, gradient, std::move(branch), i > first_kept ? &sublayers_[i - 1] : nullptr,
                                    tape);
  embedding_.backward(context, embedding_dropout(context), gradient);
}

}  // namespace nmt
