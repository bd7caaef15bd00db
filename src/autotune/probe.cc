#include "autotune/probe.h"

#include "base/log.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "model/losses.h"
#include "runtime/profiler_range.h"

namespace nmt {
namespace {

constexpr int64_t kShortestCost = 2;  // One word, and the end token.

Batch fill(PairShape first, PairShape rest, BatchLimit size) {
  Batch batch;
  int64_t room = size.size;
  for (PairShape shape = first; shape.cost() >= kShortestCost && room > 0;) {
    batch.add(batch.size(), TokenIds(shape.source, kEosId), TokenIds(shape.target - 1, kEosId));
    room -= cost_in(size.unit, shape);
    shape =
        size.unit == BatchUnit::kTokens ? PairShape{std::min(rest.source, room), std::min(rest.target, room)} : rest;
  }
  return batch;
}

}  // namespace

TrainingProbe::TrainingProbe(TrainableModel& trainable, const BatchingConfig& batching, PairShape longest,
                             bool recompute, EventSink emit, int64_t step)
    : trainable_(trainable),
      batching_(batching),
      longest_(longest),
      recompute_(recompute),
      emit_(std::move(emit)),
      step_(step) {}

void TrainingProbe::accumulate(const Batch& batch) {
  const auto sample = hardest_sample(trainable_.model(), trainable_.loss(), trainable_.device().id().type());
  trainable_.accumulate(batch, /*dropout_key=*/0, {std::ssize(batch.labels)}, retention_for(recompute_),
                        sample ? &*sample : nullptr);
}

Trial TrainingProbe::measure(int64_t size, const std::function<void()>& work) {
  const ProfilerRange range("search_trial", size);
  MemoryPool& memory = trainable_.device().memory();
  memory.release_cache();
  memory.reset_peak();
  const Stopwatch stopwatch;
  const bool fits = fits_in_memory(work);
  trainable_.device().synchronize();
  const Trial trial{size, fits, memory.stats().peak_bytes, stopwatch.seconds()};
  trainable_.discard();
  memory.release_cache();
  return trial;
}

Trial TrainingProbe::try_size(int64_t size) {
  const BatchLimit limit{size, batching_.batch.unit};
  const Batch batch = worst_batch(longest_, limit);
  return measure(size, [&] {
    for (int64_t pass = 0; pass < batching_.autotune.updates; ++pass) accumulate(batch);
  });
}

Trial TrainingProbe::confirm(int64_t size) {
  return measure(size, [&] {
    const BatchLimit limit{size, batching_.batch.unit};
    for (const Batch& batch : hard_batches(longest_, limit)) accumulate(batch);
    trainable_.dry_run_step();
  });
}

void TrainingProbe::report(const Trial& trial) {
  ++trials_reported_;
  emit_({"autotune_trial",
         {{"step", step_},
          {"batch_size", trial.size},
          {"fits", trial.fits},
          {"peak_bytes", trial.peak_bytes},
          {"seconds", trial.seconds},
          {"recompute", recompute_}}});
  log::info("  {:>9} {}: {} ({})", format_count(trial.size), unit_name(batching_.batch.unit),
            trial.fits ? "fits, peak " + format_bytes(trial.peak_bytes) : "too large", format_seconds(trial.seconds));
}

Batch worst_batch(PairShape longest, BatchLimit size) {
  if (size.unit == BatchUnit::kExamples) return fill(longest, longest, size);
  const int64_t even = std::max(kShortestCost, std::min(longest.source, longest.target));
  return fill(longest, {std::min(even, longest.source), even}, size);
}

std::vector<Batch> hard_batches(PairShape longest, BatchLimit size) {
  std::vector<Batch> batches{worst_batch(longest, size)};
  for (const PairShape shape : {PairShape{longest.source, kShortestCost}, PairShape{1, longest.target},
                                PairShape{std::min(kShortestCost, longest.source), kShortestCost}}) {
    batches.push_back(fill(shape, shape, size));
  }
  return batches;
}

}  // namespace nmt
