#include "train/training_probe.h"

#include "base/log.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "budget/probe_shapes.h"
#include "runtime/profiler_range.h"

namespace nmt {

TrainingProbe::TrainingProbe(Learner& learner, const TrainConfig& train, PairShape longest, bool recompute,
                             MetricsLog& metrics, int64_t step)
    : learner_(learner), train_(train), longest_(longest), recompute_(recompute), metrics_(metrics), step_(step) {}

void TrainingProbe::accumulate(const Batch& batch) {
  learner_.accumulate(batch, /*dropout_key=*/0, {std::ssize(batch.labels)}, recompute_);
}

Trial TrainingProbe::measure(int64_t size, const std::function<void()>& work) {
  const ProfilerRange range("search_trial", size);
  MemoryPool& memory = learner_.device().memory();
  memory.release_cache();
  memory.reset_peak();
  const Stopwatch stopwatch;
  const bool fits = fits_in_memory(work);
  learner_.device().synchronize();
  const Trial trial{size, fits, memory.stats().peak_bytes, stopwatch.seconds()};
  learner_.discard();
  memory.release_cache();
  return trial;
}

Trial TrainingProbe::try_size(int64_t size) {
  const BatchLimit limit{size, train_.batch.unit};
  const Batch batch = worst_batch(longest_, limit, learner_.most_pairs(limit));
  return measure(size, [&] {
    for (int64_t pass = 0; pass < train_.autotune.updates; ++pass) accumulate(batch);
  });
}

Trial TrainingProbe::confirm(int64_t size) {
  return measure(size, [&] {
    const BatchLimit limit{size, train_.batch.unit};
    for (const Batch& batch : hard_batches(longest_, limit, learner_.most_pairs(limit))) accumulate(batch);
    learner_.rehearse_step();
  });
}

void TrainingProbe::report(const Trial& trial) {
  ++trials_reported_;
  metrics_.write({"autotune_trial",
                  {{"step", step_},
                   {"batch_size", trial.size},
                   {"fits", trial.fits},
                   {"peak_bytes", trial.peak_bytes},
                   {"seconds", trial.seconds},
                   {"recompute", recompute_}}});
  log::info("  {:>9} {}: {} ({})", format_count(trial.size), unit_name(train_.batch.unit),
            trial.fits ? "fits, peak " + format_bytes(trial.peak_bytes) : "too large", format_seconds(trial.seconds));
}

}  // namespace nmt
