#include "nn/embedding.h"

#include <cmath>

namespace nmt {

Embedding::Embedding(const Parameters& parameters, const ModelSpec& model, Side side, const Positions& positions)
    : table_(parameters.at(embedding_group(model, side) + "/weight")),
      scale_(model.stack(side).scale_embeddings ? std::sqrt(static_cast<float>(table_.shape[1])) : 1),
      positions_(positions) {}

Tensor Embedding::forward(const Context& context, const Dropout& dropout) const {
  const Positions::Encodings encodings = positions_.encodings(context);
  Tensor output = context.backend.embed(table_.value, context.sentences.ids, scale_, encodings.table, encodings.rows);
  if (dropout.rate > 0) context.backend.activate({.dropout = dropout}, output, {}, output);
  return output;
}

void Embedding::backward(const Context& context, const Dropout& dropout, const Tensor& gradient) const {
  if (!trainable()) return;
  if (dropout.rate > 0) context.backend.activate_backward({.dropout = dropout}, {}, gradient, gradient, {});
  context.backend.embed_backward(gradient, context.sentences.ids, scale_, table_.gradient);
}

}  // namespace nmt
