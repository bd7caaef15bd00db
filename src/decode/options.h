#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/random.h"

namespace nmt {

enum class AlignmentFormat : uint8_t { kNone, kHard, kSoft };

// By `length_penalty: auto`. Of equal scores the first wins.
inline constexpr std::array kLengthPenaltiesTried = {1.0, 0.5, 1.5, 2.0, 3.0};

struct DecodingConfig {
  int64_t beam_width = 1;
  double length_penalty = 0;
  int64_t minimum_decoding_length = 0;
  int64_t maximum_decoding_length = 250;
  int64_t sampling_topk = 1;  // 0: all tokens.
  double sampling_temperature = 1;
  uint64_t sampling_seed = kDefaultSeed;
  double sampling_topp = 1;
  double coverage_penalty = 0;
  bool chooses_length_penalty = false;  // When training ends.
  bool replace_unknown_target = false;
  bool wants_alignments = false;

  // For whole lines.
  bool split_sentences = false;
  bool match_capitals = false;
  std::string source_language;
  std::string target_language;
  int64_t longest_trained = 0;  // Of the sources, in tokens; 0 if that is unknown.

  bool samples() const { return sampling_topk != 1; }
};

}  // namespace nmt
