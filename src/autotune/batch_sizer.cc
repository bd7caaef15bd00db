#include "autotune/batch_sizer.h"

#include <algorithm>
#include <bit>

namespace nmt {
namespace {

constexpr int64_t kMostPatience = 512;
constexpr uint32_t kLastTenUpdates = 0x3ff;
constexpr int kFrequentRetries = 5;

}  // namespace

void BatchSizer::reduce_to(int64_t smaller) {
  if (size_before_growth > 0) {
    // The pressure is still there: go back to what worked, and wait longer before the next try.
    patience = std::min(kMostPatience, patience * 4);
    smaller = std::min(smaller, size_before_growth);
  }
  size = std::clamp<int64_t>(smaller, 1, size);
  size_before_growth = 0;
  calm_updates = 0;
  recent_retries = 0;
}

void BatchSizer::shrink(int64_t failed_cost, int attempt) {
  reduce_to(attempt == 1 ? failed_cost * 4 / 5 : failed_cost / 2);
}

void BatchSizer::finish_update(int64_t largest_cost, bool had_retries) {
  recent_retries = ((recent_retries << 1U) | (had_retries ? 1U : 0U)) & kLastTenUpdates;
  if (std::popcount(recent_retries) >= kFrequentRetries) {
    reduce_to(std::max(largest_cost, size / 2) * 9 / 10);
    return;
  }
  calm_updates = had_retries ? 0 : calm_updates + 1;
  if (calm_updates < patience) return;
  if (size_before_growth > 0) patience = kFirstPatience;
  calm_updates = 0;
  size_before_growth = size < ceiling ? size : 0;
  size = std::min(ceiling, size + size / 2 + 1);
}

}  // namespace nmt
