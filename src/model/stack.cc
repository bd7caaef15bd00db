#include "model/stack.h"

#include <ATen/ops/arange.h>

#include <algorithm>
#include <cmath>

namespace nmt {

Stack::Stack(Parameters& parameters, const ModelSpec& config, Role role, const Parameter& embedding,
             const PositionEncoding& positions)
    : config_(config),
      type_(parameters.type()),
      name_(role == Role::kEncoder ? "encoder" : "decoder"),
      embedding_(embedding),
      positions_(positions) {
  if (config.position_table > 0) {
    parameters.begin_group(name_ + "/positions", /*is_constant=*/true);
    position_table_ = &parameters.declare("encodings", {config.position_table, config.num_units}, {});
  }
  const auto add = [&](const std::string& name, const auto& make) {
    parameters.begin_group(name);
    const Norm own(parameters, "layer_norm/", config.num_units);
    // With post-norm, a sublayer's own norm is applied by whatever follows it.
    sublayers_.push_back(make(parameters, config, config.pre_norm ? own : std::exchange(final_norm_, own)));
  };
  const int64_t layers = role == Role::kEncoder ? config.encoder_layers : config.decoder_layers;
  for (int64_t layer = 0; layer < layers; ++layer) {
    const std::string path = name_ + "/layers/" + std::to_string(layer);
    add(path + "/self_attention", make_self_attention);
    if (role == Role::kDecoder) add(path + "/attention", make_cross_attention);
    add(path + "/ffn", make_feed_forward);
  }
  if (config.pre_norm) {
    parameters.begin_group(name_ + "/layer_norm");
    final_norm_ = Norm(parameters, "", config.num_units);
  }
}

bool Stack::trainable() const { return embedding_.trainable() || has_trainable_layers(); }

bool Stack::has_trainable_layers() const {
  return final_norm_.trainable() ||
         std::ranges::any_of(sublayers_, [](const auto& sublayer) { return sublayer->trainable(); });
}

StackTape Stack::start_tape(bool memory_trains) const {
  const auto first = std::ranges::find_if(sublayers_, [&](const auto& sublayer) {
    return embedding_.trainable() || sublayer->trainable() || (memory_trains && sublayer->reads_memory());
  });
  return {.first_sublayer = static_cast<size_t>(first - sublayers_.begin()),
          .sublayers = std::vector<SublayerTape>(sublayers_.size())};
}

float Stack::embedding_scale() const { return std::sqrt(static_cast<float>(config_.num_units)); }

// Past the end of a table, its last row is repeated.
Tensor Stack::position_rows(int64_t first, int64_t count) const {
  if (position_table_ == nullptr) return positions_.rows(first, count);
  const Tensor& table = position_table_->value;
  if (first + count <= table.size(0)) return table.narrow(0, first, count);
  return table.index_select(
      0, at::arange(first, first + count, table.options().dtype(at::kLong)).clamp_max_(table.size(0) - 1));
}

Pointwise Stack::embedding_dropout(const Pass& pass) const {
  if (!has_trainable_layers()) return {};
  return {.dropout = pass.dropout(config_.dropout, name_, "embedding")};
}

Tensor Stack::forward(const Pass& pass, StackTape* tape) const {
  const UploadedSentences& sentences = pass.sentences;
  Tensor stream = pass.backend.embed(embedding_.value, sentences.ids, embedding_scale(),
                                     position_rows(0, sentences.longest), sentences.positions);
  if (const Pointwise step = embedding_dropout(pass); step.dropout.rate > 0)
    pass.backend.activate(step, stream, {}, stream);
  for (size_t i = 0; i < sublayers_.size(); ++i) {
    const bool keep = tape != nullptr && i >= tape->first_sublayer;
    stream = sublayers_[i]->forward(pass, stream, keep ? &tape->sublayers[i] : nullptr);
  }
  if (tape != nullptr) tape->last_input = stream;
  return final_norm_.forward(pass.backend, stream, type_);
}

void Stack::backward(const Pass& pass, StackTape tape, const Tensor& gradient) const {
  final_norm_.backward(pass.backend, tape.last_input, gradient);
  tape.last_input.reset();
  for (size_t i = sublayers_.size(); i-- > tape.first_sublayer;)
    sublayers_[i]->backward(pass, std::move(tape.sublayers[i]), gradient);
  if (!embedding_.trainable()) return;
  if (const Pointwise step = embedding_dropout(pass); step.dropout.rate > 0)
    pass.backend.activate_backward(step, {}, gradient, gradient, {});
  pass.backend.embed_backward(gradient, pass.sentences.ids, embedding_scale(), embedding_.gradient);
}

std::vector<Tensor> Stack::start_caches(Backend& backend, const Tensor& memory) const {
  std::vector<Tensor> caches;
  caches.reserve(sublayers_.size());
  for (const auto& sublayer : sublayers_) caches.push_back(sublayer->start_cache(backend, memory));
  return caches;
}

Tensor Stack::decode(const DecodingStep& step, TokenSpan tokens, int64_t position, std::vector<Tensor>& caches) const {
  const Tensor ids = upload(tokens, embedding_.value.device());
  Tensor stream = step.backend.embed(embedding_.value, ids, embedding_scale(), position_rows(position, 1),
                                     ids.new_zeros(ids.sizes()));
  for (size_t i = 0; i < sublayers_.size(); ++i) stream = sublayers_[i]->decode(step, stream, caches[i]);
  return final_norm_.forward(step.backend, stream, type_);
}

StackWidths Stack::widths(bool memory_trains, bool recompute) const {
  const int64_t stream = config_.num_units * int64_t{sizeof(float)};
  const auto element = static_cast<int64_t>(c10::elementSize(type_));
  const size_t first_kept = start_tape(memory_trains).first_sublayer;
  StackWidths total;
  for (size_t i = 0; i < sublayers_.size(); ++i) {
    const SublayerWidths own = sublayers_[i]->widths();
    // The input and the output, then the norm.
    total.forward_peak =
        std::max(total.forward_peak, total.tape + 2 * stream + (config_.num_units + own.made) * element);
    if (i < first_kept) continue;
    const int64_t backward = total.tape + stream + (own.kept + own.working) * element;
    total.backward_peak = std::max(total.backward_peak, backward);
    if (own.attends) total.attention_peak = backward;
    total.kept_attentions += own.attends && !recompute ? 1 : 0;
    total.tape += stream + (recompute ? 0 : own.kept * element);
  }
  total.tape += stream;
  return total;
}

}  // namespace nmt
