#include "nn/attention.h"

namespace nmt {
namespace {

// A frame of the tape. What the backend saved comes last.
enum Kept : uint8_t { kProjected, kSourceProjected, kAttended, kSavedByBackend };

// From [..., 3 * width], or from [..., width] and the source's [..., 2 * width].
QueryKeyValue split(const Tensor& projected, const Tensor& source_projected) {
  if (source_projected.defined()) {
    const auto parts = source_projected.chunk(2, -1);
    return {projected, parts[0], parts[1]};
  }
  const auto parts = projected.chunk(3, -1);
  return {parts[0], parts[1], parts[2]};
}

// Rows are only ever appended. Hypotheses share their prefixes' rows, so reordering a beam copies nothing.
void append_rows(Tensor& cache, int64_t used, const Tensor& added) {
  const int64_t rows = added.size(0);
  if (!cache.defined() || used + rows > cache.size(0)) {
    constexpr int64_t kStepsAhead = 8;
    const Tensor larger = added.new_empty({used + std::max(used / 2, kStepsAhead * rows), added.size(1)});
    if (used > 0) larger.narrow(0, 0, used).copy_(cache.narrow(0, 0, used));
    cache = larger;
  }
  cache.narrow(0, used, rows).copy_(added);
}

}  // namespace

Attention::Attention(const Parameters& parameters, const SublayerSpec& sublayer, const ModelSpec& model, Side side,
                     const Positions& positions)
    : stack_(model.stack(side)),
      positions_(positions),
      causal_(side == Side::kTarget && sublayer.kind == SublayerKind::kSelfAttention),
      dropout_(model.attention_dropout),
      input_(parameters, sublayer.group_name + "/input", model.lora),
      output_(parameters, sublayer.group_name + "/output", model.lora),
      relative_keys_(parameters.find(sublayer.group_name + "/relative_position_keys")),
      relative_values_(parameters.find(sublayer.group_name + "/relative_position_values")) {
  if (sublayer.kind == SublayerKind::kCrossAttention)
    source_.emplace(parameters, sublayer.group_name + "/memory", model.lora);
}

std::optional<Rotation> Attention::rotation(const Context& context) const {
  return source_ ? std::nullopt : positions_.rotation(context);
}

AttentionScoring Attention::scoring() const {
  return {.is_scaled = stack_.scale_attention_scores,
          .relative = {value_of(relative_keys_), value_of(relative_values_), gradient_of(relative_keys_),
                       gradient_of(relative_values_)},
          .bias = source_ ? BucketBias() : positions_.bucket_bias()};
}

// The backend sums these as it writes the gradients.
QueryKeyValue Attention::bias_gradients() const {
  if (!input_.bias_gradient().defined()) return {};
  return split(input_.bias_gradient(), source_ ? source_->bias_gradient() : Tensor());
}

AttentionLayout Attention::layout(const Context& context) const {
  const UploadedSentences& queries = context.sentences;
  const UploadedSentences& keys = source_ ? *context.source : queries;
  return {.query_offsets = queries.host.offsets,
          .key_offsets = keys.host.offsets,
          .heads = stack_.num_heads,
          .causal = causal_,
          .dropout = context.dropout(dropout_, group(), "weights"),
          .device_query_offsets = queries.offsets,
          .device_key_offsets = keys.offsets,
          .padding = source_ ? &queries.source_padding : &queries.own_padding,
          .scoring = scoring()};
}

Attended Attention::attend(const Context& context, const QueryKeyValue& input) const {
  const auto turns = rotation(context);
  return turns ? context.backend.rotary_attention(input, layout(context), *turns)
               : context.backend.attention(input, layout(context));
}

Tensor Attention::attend_to_cache(const Context& context, const Tensor& projected) const {
  DecoderState& state = *context.state;
  Tensor& cache = state.caches[this];
  const int64_t width = stack_.attention_width();
  if (const auto turns = rotation(context))
    context.backend.rotate(projected.narrow(1, 0, 2 * width), *turns, Direction::kForward);
  if (!source_) {
    append_rows(cache, state.first_cache_row, projected.slice(1, width));
  } else if (!cache.defined()) {
    cache = source_->in(context, context.source).forward(context.backend, context.encoder_output);
  }
  return context.backend.cached_attention(projected.narrow(1, 0, width), cache,
                                          source_ ? state.sources : state.prefixes, stack_.num_heads, scoring());
}

Tensor Attention::forward(const Context& context, const Tensor& input, const Epilogue* epilogue, Tape* tape) const {
  Backend& backend = context.backend;
  const Tensor projected = input_.in(context).forward(backend, input);
  Attended attended;
  if (context.state != nullptr) {
    attended.context = attend_to_cache(context, projected);
  } else {
    const Tensor source_projected =
        source_ ? source_->in(context, context.source).forward(backend, context.encoder_output) : Tensor();
    attended = attend(context, split(projected, source_projected));
    if (source_ && context.source_attention != nullptr)
      context.source_attention->push_back(split(projected, source_projected));
    if (tape != nullptr) {
      Tape::Frame frame = {projected, source_projected, output_.trainable() ? attended.context : Tensor()};
      frame.insert(frame.end(), attended.saved.begin(), attended.saved.end());
      tape->push(std::move(frame));
    }
  }
  return epilogue != nullptr ? output_.in(context).forward(backend, attended.context, *epilogue) : Tensor();
}

// The frame is freed on return, before the input projection's backward takes memory.
Tensor Attention::projected_gradient(const Context& context, Tensor gradient, Tape::Frame frame) const {
  Backend& backend = context.backend;
  const Tensor attended_gradient =
      output_.in(context).multiply_backward(backend, [&] { return std::exchange(frame[kAttended], {}); }, gradient);
  gradient.reset();
  const Tensor& projected = frame[kProjected];
  const Tensor& source_projected = frame[kSourceProjected];
  Tensor own_gradient = projected.new_empty(projected.sizes());
  const Tensor source_gradient = source_ ? source_projected.new_empty(source_projected.sizes()) : Tensor();
  AttentionLayout with_biases = layout(context);
  with_biases.bias_gradients = bias_gradients();
  const QueryKeyValue input = split(projected, source_projected);
  const QueryKeyValue gradients = split(own_gradient, source_gradient);
  const auto saved = std::span(frame).subspan(kSavedByBackend);
  if (const auto turns = rotation(context)) {
    backend.rotary_attention_backward(input, with_biases, *turns, saved, attended_gradient, gradients);
  } else {
    backend.attention_backward(input, with_biases, saved, attended_gradient, gradients);
  }
  if (source_) {
    source_->in(context, context.source)
        .multiply_backward(backend, [&] { return context.encoder_output; }, source_gradient,
                           {context.encoder_gradient, Write::kAdd, context.encoder_trains});
  }
  return own_gradient;
}

Tensor Attention::backward(const Context& context, const LazyTensor& input, Tensor gradient, const GradientOut& out,
                           Tape& tape) const {
  const Tensor own_gradient = projected_gradient(context, std::move(gradient), tape.pop());
  return input_.in(context).multiply_backward(context.backend, input, own_gradient, out);
}

}  // namespace nmt
