#pragma once

#include <functional>

#include "backend/backend.h"

// Each operation's inputs and calls, written once. The self-test, the timer and the tests choose only their sizes.
namespace nmt {

using OpResults = std::vector<Tensor>;
// It holds its inputs, and may overwrite them.
using OpCase = std::function<OpResults(Backend&)>;

class OpCases {
 public:
  // Random float32 numbers around 0, with a spread of about 1, on the host or on the device.
  using Draw = std::function<Tensor(at::IntArrayRef shape)>;

  OpCases(c10::Device device, at::ScalarType type, Draw draw) : device_(device), type_(type), draw_(std::move(draw)) {}

  struct Product {
    int64_t rows = 0;
    int64_t inner = 0;
    int64_t columns = 0;
  };
  // A sum is float32, and a replaced result has the operands' type.
  OpCase gemm(Product size, bool left_transposed, bool right_transposed, Write write) const;
  enum class LinearOutput : uint8_t { kNarrow, kNarrowWithBiasCopy, kWide, kOnResidual };
  OpCase linear(Product size, Activation activation, Dropout dropout, LinearOutput kind) const;
  OpCase gemm_through_relu(Product size, Dropout dropout) const;

  OpCase embedding(int64_t rows, int64_t width, int64_t tokens) const;
  enum class Residual : uint8_t { kNone, kApart, kInPlace };
  struct PointwiseKind {
    Activation activation = Activation::kIdentity;
    Dropout dropout;
    Residual residual = Residual::kNone;
    bool is_gated = false;
    bool has_bias = true;
  };
  OpCase pointwise(int64_t rows, int64_t width, PointwiseKind kind) const;
  OpCase rotation(int64_t rows, int64_t depth, bool interleaved) const;
  OpCase widen(int64_t rows, int64_t width) const;
  OpCase norm(int64_t rows, int64_t width, bool is_rms, Write write) const;
  OpCase add_and_norm(int64_t rows, int64_t width, bool is_rms, bool has_wide_gradient) const;

  enum class Positions : uint8_t { kNone, kRelative, kBuckets, kRotary, kRotaryInterleaved };
  struct Heads {
    int64_t count = 1;
    int64_t depth = 0;
    Positions positions = Positions::kNone;
    int64_t farthest = 3;  // Of the distances that are told apart.
    bool is_scaled = true;
  };
  struct Sentences {
    std::vector<int32_t> query_offsets;
    std::vector<int32_t> key_offsets;
    bool causal = false;
    Dropout dropout;
  };
  AttentionScoring scoring(const Heads& heads) const;
  // The context; the gradients of queries, keys and values; the sums that their rows were added to, after and before;
  // and the gradients of the scoring's tables.
  OpCase attention(const Sentences& sentences, const Heads& heads) const;
  OpCase cached_attention(int64_t rows, int64_t visible, int64_t cached, const Heads& heads) const;

  // The logits have `padding` more columns. The results are the loss, the bias's gradient and the logits' gradients.
  OpCase cross_entropy(int64_t rows, int64_t classes, int64_t padding, LossOptions options) const;
  OpCase top_tokens(int64_t rows, int64_t classes, int64_t padding, int64_t count, Draws draws = {}) const;
  OpCase advance_beams() const;

  // With `overflows`, the step must be skipped. Each ends its results with the gradients, which it has zeroed, or with
  // Muon's updates where there are no weights.
  // `short_parts` of 16 numbers come before the rest. The results start with the weights and their 16-bit copy.
  OpCase adam(int64_t count, int64_t short_parts, bool overflows) const;
  OpCase muon(const std::vector<std::array<int64_t, 2>>& shapes, double weight_scale, bool overflows) const;
  OpCase compact_steps(const std::vector<int64_t>& counts, bool overflows) const;
  OpCase resting_steps() const;

 private:
  Tensor wide(at::IntArrayRef shape) const { return draw_(shape).to(device_); }
  Tensor narrow(at::IntArrayRef shape) const { return draw_(shape).to(type_).to(device_); }
  Tensor ids(at::IntArrayRef shape, int64_t bound) const;
  Tensor number(double value) const;
  ClipOrSkip clip(bool overflows) const { return {number(overflows ? HUGE_VAL : 400), 0.5, 5}; }

  c10::Device device_;
  at::ScalarType type_;
  Draw draw_;
};

}  // namespace nmt
