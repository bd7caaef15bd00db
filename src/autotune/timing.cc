#include "autotune/timing.h"

#include "autotune/probe.h"
#include "base/stopwatch.h"

namespace nmt {
namespace {

constexpr int64_t kFirstTokens = 256;
constexpr double kSecondsWorthTiming = 0.25;
constexpr int kMostTimings = 5;
constexpr double kMostSecondsToRepeat = 1;

LevelEstimate level_for(const TrainableModel& trainable, PairShape shape, int64_t update_tokens, int64_t host_limit) {
  const Device& device = trainable.device();
  if (!device.gpu()) return {};
  MemoryEstimator estimator(trainable, device.capability());
  const SearchBounds bounds{.smallest = shape.cost(), .largest = update_tokens, .longest = shape};
  return estimate_chosen_level(trainable, estimator, {}, bounds, {device.memory().limit(), host_limit});
}

// Nothing if it runs out of memory.
std::optional<double> seconds_of(const Device& device, const std::function<void()>& work) {
  const Stopwatch stopwatch;
  const bool fits = fits_in_memory(work);
  device.synchronize();
  return fits ? std::optional(stopwatch.seconds()) : std::nullopt;
}

// The mean of `first` and of a few more timings, since one alone can be a fifth off. Slow work is not repeated.
std::optional<double> steadied(std::optional<double> first, const std::function<std::optional<double>()>& time_again) {
  if (!first) return std::nullopt;
  double total = *first;
  int count = 1;
  for (; count < kMostTimings && total < kMostSecondsToRepeat; ++count) total += time_again().value_or(*first);
  return total / count;
}

}  // namespace

std::optional<UpdateTiming> time_update(TrainableModel& trainable, PairShape shape, int64_t update_tokens,
                                        int64_t drawn_tokens, int64_t host_limit) {
  const Device& device = trainable.device();
  const LevelEstimate level = level_for(trainable, shape, update_tokens, host_limit);
  const bool has_room = fits_in_memory([&] {
    trainable.allocate_weights(level.offload);
    trainable.enter_stage({}, level.offload);
    trainable.model().parameters().initialize(/*seed=*/0);
  });
  if (!has_room) return std::nullopt;
  const int64_t vocabulary = trainable.model().vocabulary().target;
  const TokenSample sample = sample_of_first(mean_scored_tokens(vocabulary, drawn_tokens, update_tokens));
  const TokenSample* scored = std::ssize(sample.ids) < vocabulary ? &sample : nullptr;
  bool recompute = false;
  const auto time_pass = [&](int64_t pairs) {
    const Batch batch = worst_batch(shape, {pairs, BatchUnit::kExamples});
    return seconds_of(device, [&] {
      trainable.accumulate(batch, /*dropout_key=*/0, {update_tokens}, retention_for(recompute), scored);
    });
  };
  // Whatever runs for the first time also maps memory and loads kernels, so the second time counts.
  // Each micro-batch sends all offloaded gradients, so a small one would seem far too slow.
  const int64_t first_tokens = level.offload == Offload::kGradients ? level.batch.largest * 9 / 10 : kFirstTokens;
  int64_t pairs = std::max<int64_t>(1, first_tokens / shape.cost());
  recompute = !time_pass(pairs);
  std::optional<double> pass = time_pass(pairs);
  while (pass && *pass < kSecondsWorthTiming && pairs * shape.cost() < update_tokens && time_pass(2 * pairs))
    pass = time_pass(pairs *= 2);
  pass = steadied(pass, [&] { return time_pass(pairs); });
  const auto time_step = [&] { return seconds_of(device, [&] { trainable.step(/*learning_rate=*/0, {}); }); };
  const std::optional<double> step = time_step() ? steadied(time_step(), time_step) : std::nullopt;
  if (!pass || !step) return std::nullopt;
  return UpdateTiming{*pass / static_cast<double>(pairs), *step};
}

}  // namespace nmt
