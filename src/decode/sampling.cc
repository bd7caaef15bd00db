#include "decode/sampling.h"

#include <cmath>

#include "base/random.h"

namespace nmt {
namespace {

// Returns a place in `top`. The highest score plus Gumbel noise is a draw from the softmax.
int64_t draw_token(const TopTokens& top, int64_t row, const DecodingConfig& config, int64_t length, uint64_t key) {
  int64_t drawn = row * top.per_row;
  double highest = -HUGE_VAL;
  int64_t candidates = 0;
  for (int64_t at = row * top.per_row; at < (row + 1) * top.per_row; ++at) {
    if (!may_follow(top.ids[at], length, config)) continue;
    const double noise = -std::log(-std::log(RandomStream(derive_key(key, top.ids[at])).uniform()));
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

ExtendFunction sampling_from(ExtendFunction extend, const DecodingConfig& config, std::vector<uint64_t> keys) {
  return [extend = std::move(extend), config, keys = std::move(keys), length = int64_t{0}](
             std::span<const int32_t> parents, TokenSpan tokens, int64_t /*count*/) mutable {
    const TopTokens top =
        extend(parents, tokens, config.sampling_topk == 0 ? INT32_MAX : config.sampling_topk + kSpareCandidates);
    ++length;
    std::vector<uint64_t> live_keys;
    TopTokens drawn{.per_row = 1};
    for (const int32_t parent : parents) {
      const int64_t at = draw_token(top, std::ssize(live_keys), config, length, derive_key(keys[parent], length));
      live_keys.push_back(keys[parent]);
      drawn.ids.push_back(top.ids[at]);
      drawn.log_probabilities.push_back(top.log_probabilities[at]);
    }
    keys = std::move(live_keys);
    return drawn;
  };
}

}  // namespace nmt
