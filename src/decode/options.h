#pragma once

#include <cstdint>

#include "base/random.h"

namespace nmt {

struct DecodingConfig {
  int64_t beam_width = 1;
  double length_penalty = 0;
  int64_t minimum_decoding_length = 0;
  int64_t maximum_decoding_length = 250;
  int64_t sampling_topk = 1;  // 0: all tokens.
  double sampling_temperature = 1;
  uint64_t sampling_seed = kDefaultSeed;

  bool samples() const { return sampling_topk != 1; }
};

}  // namespace nmt
