#include "backend/reference/attention.h"
#include "model/sublayer.h"

namespace nmt {
namespace {

// From [tokens, 3 * width].
QueryKeyValue split(const Tensor& projected) {
  const auto parts = projected.chunk(3, 1);
  return {parts[0], parts[1], parts[2]};
}

// From [tokens, width] and [source tokens, 2 * width].
QueryKeyValue split(const Tensor& queries, const Tensor& keys_and_values) {
  const auto parts = keys_and_values.chunk(2, 1);
  return {queries, parts[0], parts[1]};
}

AttentionLayout layout_of(const UploadedSentences& queries, const UploadedSentences& keys, int64_t heads, bool causal,
                          const Dropout& dropout) {
  PaddingCache& padding = &queries == &keys ? queries.own_padding : queries.source_padding;
  return {queries.host.offsets, keys.host.offsets, heads, causal, dropout, queries.offsets, keys.offsets, &padding};
}

void keep(Attended attended, SublayerTape& tape) {
  tape.mixed = std::move(attended.context);
  tape.saved = std::move(attended.saved);
}

// Queries, keys, values and the context, which only a weight gradient needs. Backward makes a gradient for each.
SublayerWidths attention_widths(int64_t width, bool trainable) {
  return {
      .made = 4 * width, .kept = (trainable ? 4 : 3) * width, .working = (trainable ? 3 : 4) * width, .attends = true};
}

class SelfAttention final : public Sublayer {
 public:
  SelfAttention(Parameters& parameters, const ModelSpec& config, Norm norm)
      : Sublayer(parameters, config, norm, config.num_units, 3) {
    if (config.maximum_relative_position == 0) return;
    const std::vector<int64_t> shape = {2 * config.maximum_relative_position + 1, config.num_units / config.num_heads};
    relative_keys_ = &parameters.declare("relative_position_keys", shape, glorot(shape[0], shape[1]));
    relative_values_ = &parameters.declare("relative_position_values", shape, glorot(shape[0], shape[1]));
  }

  SublayerWidths widths() const override { return attention_widths(config().num_units, first().trainable()); }

 protected:
  void mix(const Pass& pass, const Tensor& normed, SublayerTape& tape) const override {
    tape.projected = first().forward(pass.backend, normed);
    const QueryKeyValue input = split(tape.projected);
    keep(is_relative() ? Attended{reference::attention(input, layout(pass), relative())}
                       : pass.backend.attention(input, layout(pass)),
         tape);
  }

  Tensor mix_backward(const Pass& pass, const SublayerTape& tape, const Tensor& mixed_gradient) const override {
    Tensor gradient = tape.projected.new_empty(tape.projected.sizes());
    if (is_relative()) {
      reference::attention_backward(split(tape.projected), layout(pass), mixed_gradient, split(gradient), relative());
    } else {
      pass.backend.attention_backward(split(tape.projected), layout(pass), tape.saved, mixed_gradient, split(gradient));
    }
    first().add_bias_gradient(pass.backend, gradient);
    return gradient;
  }

  // Rows are only ever appended. Hypotheses share their prefixes' rows, so reordering a beam copies nothing.
  Tensor mix_step(const DecodingStep& step, const Tensor& normed, Tensor& cache) const override {
    const int64_t width = config().num_units;
    const int64_t used = step.first_cache_row;
    const int64_t rows = normed.size(0);
    if (!cache.defined() || used + rows > cache.size(0)) {
      constexpr int64_t kStepsAhead = 8;
      const Tensor larger = normed.new_empty({used + std::max(used / 2, kStepsAhead * rows), 2 * width});
      if (used > 0) larger.narrow(0, 0, used).copy_(cache.narrow(0, 0, used));
      cache = larger;
    }
    const Tensor projected = first().forward(step.backend, normed);
    cache.narrow(0, used, rows).copy_(projected.narrow(1, width, 2 * width));
    const Tensor queries = projected.narrow(1, 0, width);
    return is_relative() ? reference::cached_attention(queries, cache, step.prefixes, config().num_heads, relative())
                         : step.backend.cached_attention(queries, cache, step.prefixes, config().num_heads);
  }

 private:
  AttentionLayout layout(const Pass& pass) const {
    return layout_of(pass.sentences, pass.sentences, config().num_heads, /*causal=*/pass.source != nullptr,
                     dropout_at(pass, config().attention_dropout, "weights"));
  }

  bool is_relative() const { return relative_keys_ != nullptr; }
  reference::RelativePositions relative() const {
    return {relative_keys_->value, relative_values_->value, relative_keys_->gradient, relative_values_->gradient};
  }

  const Parameter* relative_keys_ = nullptr;
  const Parameter* relative_values_ = nullptr;
};

class CrossAttention final : public Sublayer {
 public:
  CrossAttention(Parameters& parameters, const ModelSpec& config, Norm norm)
      : Sublayer(parameters, config, norm, config.num_units, 1),
        memory_(parameters, "memory", config.num_units, config.num_units, 2) {}

  Tensor start_cache(Backend& backend, const Tensor& memory) const override { return memory_.forward(backend, memory); }
  bool reads_memory() const override { return true; }

  SublayerWidths widths() const override { return attention_widths(config().num_units, first().trainable()); }

 protected:
  void mix(const Pass& pass, const Tensor& normed, SublayerTape& tape) const override {
    tape.projected = first().forward(pass.backend, normed);
    tape.projected_memory = memory_.forward(pass.backend, pass.memory);
    keep(pass.backend.attention(split(tape.projected, tape.projected_memory), layout(pass)), tape);
  }

  Tensor mix_backward(const Pass& pass, const SublayerTape& tape, const Tensor& mixed_gradient) const override {
    Backend& backend = pass.backend;
    Tensor query_gradient = tape.projected.new_empty(tape.projected.sizes());
    const Tensor key_value_gradient = tape.projected_memory.new_empty(tape.projected_memory.sizes());
    backend.attention_backward(split(tape.projected, tape.projected_memory), layout(pass), tape.saved, mixed_gradient,
                               split(query_gradient, key_value_gradient));
    first().add_bias_gradient(backend, query_gradient);
    memory_.add_bias_gradient(backend, key_value_gradient);
    memory_.add_weight_gradient(backend, key_value_gradient, pass.memory);
    if (pass.memory_gradient.defined())
      backend.gemm(key_value_gradient, memory_.weight(), pass.memory_gradient, Write::kAdd);
    return query_gradient;
  }

  Tensor mix_step(const DecodingStep& step, const Tensor& normed, Tensor& cache) const override {
    return step.backend.cached_attention(first().forward(step.backend, normed), cache, step.sources,
                                         config().num_heads);
  }

 private:
  AttentionLayout layout(const Pass& pass) const {
    return layout_of(pass.sentences, *pass.source, config().num_heads, /*causal=*/false,
                     dropout_at(pass, config().attention_dropout, "weights"));
  }

  Linear memory_;
};

}  // namespace

std::unique_ptr<Sublayer> make_self_attention(Parameters& parameters, const ModelSpec& config, Norm norm) {
  return std::make_unique<SelfAttention>(parameters, config, norm);
}

std::unique_ptr<Sublayer> make_cross_attention(Parameters& parameters, const ModelSpec& config, Norm norm) {
  return std::make_unique<CrossAttention>(parameters, config, norm);
}

}  // namespace nmt
