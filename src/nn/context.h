#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "backend/backend.h"
#include "base/random.h"
#include "batch/batch.h"
#include "nn/parameters.h"
#include "nn/retention.h"

namespace nmt {

// One side of a micro-batch, with what its kernels read on the device. `host` must outlive it.
struct UploadedSentences {
  UploadedSentences(const PackedSentences& sentences, c10::Device device);

  const PackedSentences& host;
  int64_t longest = 0;
  Tensor ids;
  Tensor positions;  // Of each token in its sentence.
  Tensor offsets;
  mutable PaddingCache own_padding;     // For attention among these sentences.
  mutable PaddingCache source_padding;  // For theirs to the source.
};

// What incremental decoding keeps from step to step. A step's sentences are the live hypotheses' newest tokens.
struct DecoderState {
  int64_t position = 0;
  int64_t first_cache_row = 0;  // Where this step's keys and values go.
  CacheRows prefixes;           // Each hypothesis's own tokens, this step's included.
  CacheRows sources;
  std::map<const void*, Tensor> caches;  // By the module that owns each.
};

// Hears of each sublayer just before its backward, which is all that adds to the gradients of its matrices.
using SublayerObserver = std::function<void(const ParameterGroup&)>;

// What the modules of one stack need to know about one micro-batch, or one step of decoding.
struct Context {
  Backend& backend;
  at::ScalarType type;  // Of activations.
  const UploadedSentences& sentences;
  std::optional<uint64_t> dropout_key;  // Absent: no dropout.
  Retention retention = Retention::kUsual;
  SublayerObserver before_sublayer;  // Optional.

  // For the decoder only.
  const UploadedSentences* source = nullptr;
  Tensor encoder_output;
  bool encoder_trains = false;
  Tensor encoder_gradient;  // Added to by backward, if the encoder trains.
  DecoderState* state = nullptr;
  std::vector<QueryKeyValue>* source_attention = nullptr;  // Optional: each layer appends its own.

  int64_t first_position() const { return state != nullptr ? state->position : 0; }

  Dropout dropout(double rate, std::string_view layer, std::string_view site) const {
    if (!dropout_key) return {};
    return {rate, derive_key(derive_key(*dropout_key, layer), site), sentences.host.token_offset};
  }

  // As in OpenNMT-tf, a frozen sublayer has none.
  Dropout dropout(double rate, const ParameterGroup& sublayer, std::string_view site) const {
    return sublayer.frozen ? Dropout() : dropout(rate, sublayer.name, site);
  }
};

// A module's forward pushes what its backward will pop. Forward takes a null tape when there will be no backward.
class Tape {
 public:
  using Frame = std::vector<Tensor>;

  void push(Frame frame) { frames_.push_back(std::move(frame)); }

  Frame pop() {
    Frame frame = std::move(frames_.back());
    frames_.pop_back();
    return frame;
  }

 private:
  std::vector<Frame> frames_;
};

}  // namespace nmt
