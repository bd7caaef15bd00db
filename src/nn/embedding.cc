#include "nn/embedding.h"

#include <bit>
#include <cmath>

namespace nmt {

Embedding::Embedding(const Parameters& parameters, const ModelSpec& model, Side side)
    : stack_(model.stack(side)),
      table_(parameters.at(embedding_group(model, side) + "/weight")),
      position_table_(parameters.find(stack_name(side) + "/positions/encodings")) {}

float Embedding::scale() const { return std::sqrt(static_cast<float>(stack_.num_units)); }

// OpenNMT-tf's and CTranslate2's: positions count from 1, and a row is all sines, then all cosines. Where attention
// sees the positions instead, every row is zero.
Tensor Embedding::sinusoids(int64_t first, int64_t count, c10::Device device) const {
  const int64_t width = stack_.num_units;
  const int64_t half = width / 2;
  std::vector<int32_t> values(count * width);  // As bits, for upload().
  for (int64_t column = 0; column < half && stack_.maximum_relative_position == 0 && !device.is_meta(); ++column) {
    const double frequency = std::pow(10000.0, -static_cast<double>(column) / static_cast<double>(half - 1));
    for (int64_t row = 0; row < count; ++row) {
      const double angle = static_cast<double>(first + row + 1) * frequency;
      values[row * width + column] = std::bit_cast<int32_t>(static_cast<float>(std::sin(angle)));
      values[row * width + half + column] = std::bit_cast<int32_t>(static_cast<float>(std::cos(angle)));
    }
  }
  return upload(values, device).view(at::kFloat).view({count, width});
}

Tensor Embedding::look_up(const Context& context) const {
  const UploadedSentences& sentences = context.sentences;
  const auto embed = [&](const Tensor& position_rows, const Tensor& positions) {
    return context.backend.embed(table_.value, sentences.ids, scale(), position_rows, positions);
  };
  const Tensor& kept = position_table_ != nullptr ? position_table_->value : kept_sinusoids_;
  const int64_t first = context.first_position();
  if (first + sentences.longest <= kept.size(0)) return embed(kept.slice(0, first), sentences.positions);
  if (position_table_ == nullptr) return embed(sinusoids(first, sentences.longest, kept.device()), sentences.positions);
  // Past the end of a table, its last row is repeated.
  return embed(kept, sentences.positions.add(first).clamp_max_(kept.size(0) - 1));
}

Tensor Embedding::forward(const Context& context, const Dropout& dropout) const {
  Tensor output = look_up(context);
  if (dropout.rate > 0) context.backend.activate({.dropout = dropout}, output, {}, output);
  return output;
}

void Embedding::backward(const Context& context, const Dropout& dropout, const Tensor& gradient) const {
  if (!trainable()) return;
  if (dropout.rate > 0) context.backend.activate_backward({.dropout = dropout}, {}, gradient, gradient, {});
  context.backend.embed_backward(gradient, context.sentences.ids, scale(), table_.gradient);
}

}  // namespace nmt
