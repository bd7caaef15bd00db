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
};

// The likeliest next tokens of several rows, best first, on the host.
struct TopTokens {
  int64_t per_row = 0;
  std::vector<int32_t> ids;              // [rows, per_row]
  std::vector<float> log_probabilities;  // [rows, per_row]
};

}  // namespace nmt
