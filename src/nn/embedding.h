#pragma once

#include "nn/positions.h"
#include "nn/weight_matrix.h"

namespace nmt {

// Token vectors plus absolute positions, in float32.
class Embedding {
 public:
  Embedding(const Parameters& parameters, const ModelSpec& model, Side side, const Positions& positions);

  Tensor forward(const Context& context, const Dropout& dropout) const;

  // Overwrites `gradient`.
  void backward(const Context& context, const Dropout& dropout, const Tensor& gradient) const;

  bool trainable() const { return table_.trainable(); }

 private:
  WeightMatrix table_;
  float scale_;
  const Positions& positions_;
};

}  // namespace nmt
