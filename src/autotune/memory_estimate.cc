#include "autotune/memory_estimate.h"

#include <fmt/format.h>

#include "autotune/probe.h"
#include "backend/dry_run_backend.h"
#include "base/units.h"
#include "batch/micro_batches.h"
#include "model/losses.h"

namespace nmt {

std::string MemoryEstimate::describe() const {
  return fmt::format("weights {}, gradients {}, optimizer {}, activations {}", format_bytes(weights),
                     format_bytes(gradients), format_bytes(optimizer), format_bytes(activations));
}

MemoryEstimator::MemoryEstimator(const TrainableModel& trainable, std::optional<int> capability)
    : capability_(capability),
      loss_(trainable.loss()),
      copy_(trainable.model().spec(), trainable.model().vocabulary(), trainable.model().parameters().type()) {
  const Parameters& parameters = trainable.model().parameters();
  copy_.parameters().choose_storage([&](const Parameter& matrix) { return parameters.at(matrix.name).storage; });
  const MetaMemoryCounter counter;
  copy_.allocate(c10::kMeta, make_dry_run_backend(capability ? c10::kCUDA : c10::kCPU));
  for (size_t level = 0; level < resting_.size(); ++level) {
    resting_.at(level) = trainable.layout(static_cast<Offload>(level)).resting(capability ? c10::kCUDA : c10::kCPU);
    resting_.at(level).weights += counter.peak_bytes() - parameters.weight_bytes();  // The tables of positions.
  }
  std::vector<std::string> frozen;
  for (const ParameterGroup& group : parameters.groups()) {
    if (group.frozen) frozen.push_back(group.name);
  }
  copy_.parameters().freeze(frozen);
  copy_.parameters().allocate_gradients();
}

int64_t MemoryEstimator::activation_bytes(const Batch& batch, Retention retention) const {
  const Tensor loss_sum = copy_.parameters().weights().new_empty({}, at::kDouble);
  const c10::DeviceType device = capability_ ? c10::kCUDA : c10::kCPU;
  const std::optional<TokenSample> sample = hardest_sample(copy_, loss_, device);
  const MetaMemoryCounter counter;
  const TrainingOptions options{.dropout_key = 0,
                                .loss = {.gradient_scale = 1, .consistency = loss_.consistency},
                                .retention = retention,
                                .sample = sample ? &*sample : nullptr,
                                .device = device};
  accumulate_gradients(copy_, batch, options, loss_sum);
  return counter.peak_bytes();
}

int64_t MemoryEstimator::count_worst_batch(PairShape longest, BatchLimit size, Retention retention) {
  int64_t& bytes = counted_[{longest.source, longest.target, size.size, size.unit, retention}];
  if (bytes == 0) bytes = activation_bytes(worst_batch(longest, size), retention);
  return bytes;
}

MemoryEstimate MemoryEstimator::estimate(PairShape longest, BatchLimit size, Retention retention, Offload level) {
  // Past this many tokens memory grows linearly, and a dry run would only take longer.
  constexpr int64_t kMostCountedTokens = 1 << 18;
  const int64_t half =
      std::max<int64_t>(1, kMostCountedTokens / 2 / (size.unit == BatchUnit::kTokens ? 1 : longest.cost()));
  const auto count = [&](int64_t units) { return count_worst_batch(longest, {units, size.unit}, retention); };
  MemoryEstimate estimate{resting(level)};
  if (size.size > 0) estimate.activations = count(std::min(size.size, 2 * half));
  if (size.size > 2 * half) {
    const double slope = static_cast<double>(estimate.activations - count(half)) / static_cast<double>(half);
    estimate.activations += static_cast<int64_t>(std::min(slope * static_cast<double>(size.size - 2 * half), 0x1p60));
  }
  return estimate;
}

BatchEstimate MemoryEstimator::largest_batch(Recompute recompute, const SearchBounds& bounds, int64_t limit,
                                             Offload level) {
  const auto largest = [&](bool recomputing) {
    const auto fits = [&](int64_t size) {
      return estimate(bounds.longest, {size, bounds.unit}, retention_for(recomputing), level).total() <= limit;
    };
    return BatchEstimate{largest_passing(bounds.largest, fits), recomputing};
  };
  const BatchEstimate plain = largest(recompute == Recompute::kTrue);
  // Each micro-batch sends all offloaded gradients, which takes as long as an RTX 4060's backward of some 3,000 tokens.
  const int64_t on_gpu = (level == Offload::kGradients ? 2 : 1) * kTokensToRunWellOnGpu;
  const int64_t tokens_to_run_well = capability_ ? on_gpu : 256;
  const bool is_too_small = plain.largest * bounds.tokens_per_unit < tokens_to_run_well;
  if (recompute != Recompute::kAuto || (!is_too_small && plain.largest >= bounds.smallest)) return plain;
  const BatchEstimate recomputed = largest(true);
  return plain.largest < bounds.smallest || 2 * recomputed.largest >= 3 * plain.largest ? recomputed : plain;
}

}  // namespace nmt
