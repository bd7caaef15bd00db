#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace nmt {

// Which next tokens of each row are wanted. With keys, they are ranked by log probability / temperature + Gumbel noise.
struct TokenRequest {
  int64_t count = 0;
  std::span<const uint64_t> noise_keys;
  double temperature = 1;

  // With keys and a share below 1, those outside the nucleus rank last. That is the fewest tokens that have this share
  // of the probability, after the temperature, among the likeliest `nucleus_limit` (0: all).
  double nucleus_share = 1;
  int64_t nucleus_limit = 0;
};

// The likeliest next tokens of several rows, best first, on the host.
struct TopTokens {
  int64_t per_row = 0;
  std::vector<int32_t> ids;              // [rows, per_row]
  std::vector<float> log_probabilities;  // [rows, per_row]
};

// How much each target token attends to each source token: [target][source].
using Alignment = std::vector<std::vector<float>>;

}  // namespace nmt
