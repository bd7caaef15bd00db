#pragma once

#include "nn/context.h"

namespace nmt {

// Token vectors plus absolute positions, in float32.
class Embedding {
 public:
  // The sinusoids of later positions are computed afresh, so that resting memory never grows.
  static constexpr int64_t kKeptPositions = 256;

  Embedding(const Parameters& parameters, const ModelSpec& model, Side side);

  void allocate(c10::Device device, const Embedding* other) {
    kept_sinusoids_ = other != nullptr ? other->kept_sinusoids_ : sinusoids(0, kKeptPositions, device);
  }

  Tensor forward(const Context& context, const Dropout& dropout) const;

  // Overwrites `gradient`.
  void backward(const Context& context, const Dropout& dropout, const Tensor& gradient) const;

  bool trainable() const { return table_.trainable(); }

 private:
  float scale() const;
  Tensor sinusoids(int64_t first, int64_t count, c10::Device device) const;
  Tensor look_up(const Context& context) const;

  const StackSpec& stack_;
  const Parameter& table_;
  const Parameter* position_table_;  // Optional.
  Tensor kept_sinusoids_;
};

}  // namespace nmt
