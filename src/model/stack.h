#pragma once

#include <vector>

#include "nn/embedding.h"
#include "nn/residual.h"

namespace nmt {

// The encoder or the decoder: an embedding, the layers and a final norm.
class Stack {
 public:
  Stack(const Parameters& parameters, const ModelSpec& model, Side side);
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack() = default;

  // Tables that are the same as the other stack's are shared.
  void allocate(c10::Device device, const Stack* other = nullptr) {
    positions_.allocate(device, other != nullptr ? &other->positions_ : nullptr);
  }

  // The output is in the model's precision.
  Tensor forward(const Context& context, Tape* tape) const;

  // Overwrites `gradient`, that of the output, which is float32.
  void backward(const Context& context, const Tensor& gradient, Tape& tape) const;

  bool trainable() const { return embedding_.trainable() || has_trainable_layers(); }

 private:
  bool has_trainable_layers() const;
  size_t first_with_gradient(const Context& context) const;
  Dropout embedding_dropout(const Context& context) const;

  std::string name_;
  double dropout_;
  Positions positions_;
  Embedding embedding_;
  std::vector<Residual> sublayers_;
  Norm final_norm_;
};

}  // namespace nmt
