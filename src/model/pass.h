#pragma once

#include <optional>
#include <string_view>

#include "backend/backend.h"
#include "base/random.h"
#include "data/batch.h"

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

// What the encoder's or the decoder's layers need to know about one micro-batch.
struct Pass {
  Backend& backend;
  const UploadedSentences& sentences;
  std::optional<uint64_t> dropout_key;  // Absent: no dropout.
  bool recompute = false;

  // For the decoder only.
  const UploadedSentences* source = nullptr;
  Tensor memory;           // The encoder's output.
  Tensor memory_gradient;  // Added to by backward; undefined when nothing before it trains.

  Dropout dropout(double rate, std::string_view layer, std::string_view site) const {
    if (!dropout_key) return {};
    return {rate, derive_key(derive_key(*dropout_key, layer), site), sentences.host.token_offset};
  }
};

// One step of incremental decoding, with one row for each live hypothesis.
struct DecodingStep {
  Backend& backend;
  int64_t first_cache_row = 0;  // Where this step's keys and values go.
  CacheRows prefixes;           // Each hypothesis's own tokens, this step's included.
  CacheRows sources;
};

}  // namespace nmt
