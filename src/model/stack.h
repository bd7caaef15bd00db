#pragma once

#include <memory>
#include <vector>

#include "model/positions.h"
#include "model/sublayer.h"

namespace nmt {

struct StackTape {
  size_t first_sublayer = 0;  // Backward stops here, since nothing below needs a gradient.
  std::vector<SublayerTape> sublayers;
  Tensor last_input;  // Of the final norm.
};

// Bytes for each token, for the memory estimate.
struct StackWidths {
  int64_t tape = 0;
  int64_t forward_peak = 0;
  int64_t backward_peak = 0;    // Without the gradient that is passed in.
  int64_t attention_peak = 0;   // The same, in the last attention's backward.
  int64_t kept_attentions = 0;  // How many the tape holds.
};

// The encoder or the decoder: an embedding, the layers and a final norm.
class Stack {
 public:
  enum class Role : uint8_t { kEncoder, kDecoder };

  Stack(Parameters& parameters, const ModelSpec& config, Role role, const Parameter& embedding,
        const PositionEncoding& positions);

  // An empty tape. `memory_trains` says whether the encoder's output needs a gradient.
  StackTape start_tape(bool memory_trains) const;

  // The output is in the model's precision. `tape` is null when there will be no backward.
  Tensor forward(const Pass& pass, StackTape* tape) const;

  // Overwrites `gradient`, that of the output, which is float32.
  void backward(const Pass& pass, StackTape tape, const Tensor& gradient) const;

  // One key/value cache for each sublayer.
  std::vector<Tensor> start_caches(Backend& backend, const Tensor& memory) const;
  Tensor decode(const DecodingStep& step, TokenSpan tokens, int64_t position, std::vector<Tensor>& caches) const;

  bool trainable() const;
  StackWidths widths(bool memory_trains, bool recompute) const;

 private:
  bool has_trainable_layers() const;
  float embedding_scale() const;
  Tensor position_rows(int64_t first, int64_t count) const;
  Pointwise embedding_dropout(const Pass& pass) const;

  const ModelSpec& config_;
  at::ScalarType type_;
  std::string name_;
  const Parameter& embedding_;
  const PositionEncoding& positions_;
  const Parameter* position_table_ = nullptr;
  std::vector<std::unique_ptr<Sublayer>> sublayers_;
  Norm final_norm_;
};

}  // namespace nmt
