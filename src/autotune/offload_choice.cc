#include "autotune/offload_choice.h"

#include "batch/micro_batches.h"

namespace nmt {

std::vector<Offload> possible_levels(const MemoryEstimator& estimator, std::optional<Offload> wanted,
                                     int64_t host_limit) {
  if (!estimator.is_for_gpu()) return {Offload::kNone};
  std::vector<Offload> levels;
  for (const Offload level : {Offload::kNone, Offload::kOptimizer, Offload::kGradients}) {
    const RestingMemory& resting = estimator.resting(level);
    const bool saves = levels.empty() || resting.on_device() < estimator.resting(levels.back()).on_device();
    if (wanted.value_or(level) == level && resting.host <= host_limit && saves) levels.push_back(level);
  }
  return levels;
}

// The first level costs a slow step, which only a very small micro-batch is worse than. The second costs little more,
// since its copies overlap backward.
std::optional<Offload> choose_offload(MemoryEstimator& estimator, const BatchingConfig& batching, SearchBounds bounds,
                                      MemoryLimits limits) {
  const std::vector<Offload> levels = possible_levels(estimator, batching.offload, limits.host);
  if (levels.empty()) return std::nullopt;
  if (batching.batch.size > 0) bounds.largest = std::min(bounds.largest, batching.batch.size);
  const auto units = [&](int64_t tokens) {
    return std::max(bounds.smallest, std::min(bounds.largest, tokens / bounds.tokens_per_unit));
  };
  const auto fits = [&](Offload level, int64_t size) {
    const Retention least = retention_for(batching.recompute != Recompute::kFalse);
    return estimator.estimate(bounds.longest, {size, bounds.unit}, least, level).total() <= limits.device;
  };
  Offload chosen = levels.front();
  for (const Offload higher : std::span(levels).subspan(1)) {
    const int64_t enough = units(chosen == Offload::kNone ? kTokensWorthRunning : kTokensToRunWellOnGpu);
    if (fits(chosen, enough)) break;
    const int64_t largest = largest_passing(enough, [&](int64_t size) { return fits(chosen, size); });
    const bool is_too_small = largest < bounds.smallest;
    if (is_too_small || (largest + largest / 2 <= bounds.largest && fits(higher, largest + largest / 2)))
      chosen = higher;
  }
  return chosen;
}

}  // namespace nmt
