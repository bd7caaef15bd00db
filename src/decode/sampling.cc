#include "decode/sampling.h"

#include <cmath>

#include "base/random.h"

namespace nmt {
namespace {

// Returns a place in `top`.
int64_t draw_token(const TopTokens& top, int64_t row, const TranslateOptions& config, int64_t length, uint64_t key) {
  int64_t drawn = row * top.per_row;
  double highest = -HUGE_VAL;
  int64_t candidates = 0;
  for (int64_t at = row * top.per_row; at < (row + 1) * top.per_row; ++at) {
    if (!may_follow(top.ids[at], length, config)) continue;
    if (config.sampling_topp < 1) return at;  // Only the device knows the nucleus, so its order counts.
    const double noise = RandomStream(derive_key(key, top.ids[at])).gumbel();
    const double score = top.log_probabilities[at] / config.sampling_temperature + noise;
    if (score > highest) {
      highest = score;
      drawn = at;
    }
    if (++candidates == config.sampling_topk) break;
  }
  return drawn;
}

}  // namespace

ExtendFunction sampling_from(ExtendFunction extend, const TranslateOptions& config, std::vector<uint64_t> keys) {
  return [extend = std::move(extend), config, keys = std::move(keys), length = int64_t{0}](
             std::span<const int32_t> parents, TokenSpan tokens, const TokenRequest& /*request*/) mutable {
    ++length;
    std::vector<uint64_t> live_keys;
    std::vector<uint64_t> noise_keys;
    for (const int32_t parent : parents) noise_keys.push_back(derive_key(live_keys.emplace_back(keys[parent]), length));
    // The device adds the same noise, so that a draw from all tokens downloads only a few.
    const TopTokens top = extend(parents, tokens,
                                 config.sampling_topk == 0 || config.sampling_topp < 1
                                     ? TokenRequest{1 + kSpareCandidates, noise_keys, config.sampling_temperature,
                                                    config.sampling_topp, config.sampling_topk}
                                     : TokenRequest{config.sampling_topk + kSpareCandidates});
    TopTokens drawn{.per_row = 1};
    for (int64_t row = 0; row < std::ssize(parents); ++row) {
      const int64_t at = draw_token(top, row, config, length, noise_keys[row]);
      drawn.ids.push_back(top.ids[at]);
      drawn.log_probabilities.push_back(top.log_probabilities[at]);
    }
    keys = std::move(live_keys);
    return drawn;
  };
}

}  // namespace nmt
