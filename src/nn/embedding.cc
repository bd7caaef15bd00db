#include "nn/embedding.h"

#include <cmath>

namespace nmt {

Embedding::Embedding(const Parameters& parameters, const ModelSpec& model, Side side, const Positions& positions)
    : table_(parameters, embedding_group(model, side) + "/weight"),
      scale_(model.stack(side).scale_embeddings ? std::sqrt(static_cast<float>(model.stack(side).num_units)) : 1),
      positions_(positions) {}

Tensor Embedding::forward(const Context& context, const Dropout& dropout) const {
  const Positions::Encodings encodings = positions_.encodings(context);
  const Tensor& table = table_.parameter().value;
  const Tensor& ids = context.sentences.ids;
  Tensor output;
  if (table.scalar_type() == at::kFloat && table_.new_rows() == nullptr) {
    output = context.backend.embed(table, ids, scale_, encodings.table, encodings.rows);
  } else {
    output = table.new_empty({ids.size(0), table.size(1)}, at::kFloat);
    context.backend.widen(table_.stored(), {ids}, scale_, output);
    output.add_(encodings.table.index_select(0, encodings.rows));
  }
  if (dropout.rate > 0) context.backend.activate({.dropout = dropout}, output, {}, output);
  return output;
}

void Embedding::backward(const Context& context, const Dropout& dropout, const Tensor& gradient) const {
  if (!trainable()) return;
  if (dropout.rate > 0) context.backend.activate_backward({.dropout = dropout}, {}, gradient, gradient, {});
  table_.add_to_rows(context.backend, context.sentences.ids, scale_, gradient);
}

}  // namespace nmt
