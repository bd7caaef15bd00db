#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace nmt {

constexpr double kFarBehind = 1e4;  // In log probability: a token that is ruled out.

// Tokens whose scores change before they are ranked.
struct Penalties {
  std::span<const int32_t> penalized;  // [rows, n]. A negative score is multiplied by `factor`, and any other divided.
  double factor = 1;
  std::span<const int32_t> banned;  // [rows, m]
  // Then the scores are log probabilities, which are not normalized again. Otherwise they are logits.
  bool is_for_beam = false;

  bool empty() const { return penalized.empty() && banned.empty(); }
};

// Which next tokens of each row are wanted. With keys, they are ranked by log probability / temperature + Gumbel noise.
struct TokenRequest {
  int64_t count = 0;
  std::span<const uint64_t> noise_keys;
  double temperature = 1;

  // With keys and a share below 1, those outside the nucleus rank last. That is the fewest tokens that have this share
  // of the probability, after the temperature, among the likeliest `nucleus_limit` (0: all).
  double nucleus_share = 1;
  int64_t nucleus_limit = 0;

  Penalties penalties;
  std::span<const int32_t> wanted;  // [rows, n]. They follow each row's `count` likeliest, however unlikely they are.
};

// The likeliest next tokens of several rows, best first, on the host.
struct TopTokens {
  int64_t per_row = 0;
  std::vector<int32_t> ids;              // [rows, per_row]
  std::vector<float> log_probabilities;  // [rows, per_row]
  std::vector<int32_t> progress;         // Optional, likewise: how far a hypothesis would come with what it must write.
};

// How much each target token attends to each source token: [target][source].
using Alignment = std::vector<std::vector<float>>;

}  // namespace nmt
