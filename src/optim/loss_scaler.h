#pragma once

#include <algorithm>
#include <cstdint>

namespace nmt {

// Float16's dynamic loss scale. It multiplies each token's loss, not the update's mean, so the safe value depends
// neither on the micro-batches nor on the size of the update.
struct LossScaler {
  static constexpr double kHighest = 0x1p15;  // A logit's gradient can be as large as the scale.
  static constexpr double kLowest = 0x1p-14;
  static constexpr int64_t kGrowthInterval = 500;

  double scale = 16;
  int64_t calm_updates = 0;

  void finish_update(bool overflowed) {
    if (!overflowed && ++calm_updates < kGrowthInterval) return;
    scale = std::clamp(overflowed ? scale / 2 : scale * 2, kLowest, kHighest);
    calm_updates = 0;
  }
};

}  // namespace nmt
