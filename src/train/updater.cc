#include "train/updater.h"

#include <cmath>
#include "base/log.h"
#include "base/stop_signal.h"
#include "base/units.h"
#include "budget/split.h"

namespace nmt {
namespace {

// Any other failure halves the micro-batch, so the attempts at an update are bounded by these and a logarithm.
constexpr int kAttemptsAlone = 4;

}  // namespace

std::optional<Updater::Failure> Updater::accumulate(const Batch& batch, std::span<const IndexRange> pieces,
                                                    const TrainState& state, bool recompute, TrainingTotals& totals) {
  const int64_t step = state.step + 1;
  const uint64_t dropout_key = derive_key(derive_key(state.seed, "dropout"), step);
  for (const IndexRange piece : pieces) {
    if (StopSignal::received() != 0) break;
    const Batch micro_batch = batch.slice(piece);
    std::string phase;
    const auto enter = [&](const char* name) { observer_(step, phase = name); };
    enter("forward");
    if (!fits_in_memory([&] {
          learner_.accumulate(micro_batch, dropout_key, scale_of(batch, state), recompute, [&] { enter("backward"); });
        })) {
      return Failure{phase, piece};
    }
    ++totals.micro_batches;
    totals.pairs += micro_batch.size();
    totals.target_tokens += std::ssize(micro_batch.labels);
    totals.source_tokens += std::ssize(micro_batch.source.ids);
    for (const int64_t pair : micro_batch.pair_numbers)
      totals.pairs_checksum += static_cast<uint32_t>(derive_key(step, pair));
  }
  return std::nullopt;
}

void Updater::recover(const Batch& batch, const Failure& failure, int attempt, int& attempts_alone, int64_t step,
                      BatchPlan& plan) {
  learner_.discard();
  learner_.device().memory().release_cache();
  const int64_t old_size = plan.sizer.size;
  if (failure.pairs.size() > 1) {
    plan.sizer.shrink(total_cost(batch.costs(train_.batch.unit), failure.pairs), attempt);
  } else if (++attempts_alone == kAttemptsAlone) {
    const PairShape shape = batch.shape(failure.pairs.begin);
    throw MemoryExhausted(
        "out of memory in the {} phase of step {}, {} times, at last on a single pair of {} source and {} target "
        "tokens, with a limit of {}. Close other programs that use this memory, or lower the length limits.",
        failure.phase, step, attempt, shape.source, shape.target, format_bytes(learner_.device().memory().limit()));
  } else if (attempts_alone > 1 && train_.recompute == Recompute::kAuto && !plan.recompute) {
    plan.recompute = true;
  }
  metrics_.write(
      {"oom",
       {{"step", step}, {"phase", failure.phase}, {"batch_size", old_size}, {"new_batch_size", plan.sizer.size}}});
  log::info("Step {}: memory ran out in the {} phase. Redoing the update in pieces of at most {} {}; nothing is lost.",
            step, failure.phase, format_count(plan.sizer.size), unit_name(train_.batch.unit));
}

UpdateScale Updater::scale_of(const Batch& batch, const TrainState& state) const {
  const bool is_scaled = learner_.model().parameters().type() == at::kHalf;
  return {std::ssize(batch.labels), is_scaled ? std::optional(state.loss_scaler.scale) : std::nullopt};
}

void Updater::note_overflow(const UpdateScale& scale, double loss, TrainState& state) {
  const int64_t step = state.step + 1;
  // A loss that isn't finite blames the weights themselves.
  if (++state.overflows_in_a_row == 1) state.last_good_step = state.step - (std::isfinite(loss) ? 0 : 1);
  if (!learner_.has_finite_weights())
    throw Diverged("training diverged at step {}: a weight is no longer a number.", step);
  Event event{"overflow", {{"step", step}, {"in_a_row", state.overflows_in_a_row}}};
  if (scale.loss_scale) {
    event.fields.emplace_back("loss_scale", *scale.loss_scale);
    event.fields.emplace_back("new_loss_scale", state.loss_scaler.scale);
    log::info(
        "Step {}: the gradients overflowed float16, so this update is skipped; now and then, that is normal. The loss "
        "scale is now {:g}.",
        step, state.loss_scaler.scale);
  } else {
    log::warning("step {}: the loss or the gradients are out of range, so this update is skipped.", step);
  }
  metrics_.write(event);
  if (state.overflows_in_a_row >= (scale.loss_scale ? kMostScaledOverflows : kMostOverflows))
    throw Diverged("training diverged at step {}: {} updates in a row overflowed.", step, state.overflows_in_a_row);
}

void Updater::note_success(int64_t largest_cost, int64_t recovered_retries, BatchSizer& sizer) {
  if (recovered_retries > 0) {
    // From a clean start, whether an update needs a retry depends on that update alone, as a resumed run requires.
    learner_.device().memory().release_cache();
    if (!std::exchange(has_explained_retries_, true)) {
      log::info(
          "Note: the allocator had to tidy its memory and try again, which worked. Nothing was lost. Such retries are "
          "counted in metrics.jsonl.");
    }
  }
  const int64_t old_size = sizer.size;
  sizer.finish_update(largest_cost, recovered_retries > 0);
  if (sizer.size == old_size) return;
  log::info("{}: the batch size is now {} {}. The updates stay the same.",
            sizer.size < old_size ? "Allocator retries are frequent" : "Memory has been calm", format_count(sizer.size),
            unit_name(train_.batch.unit));
}

std::optional<TrainingTotals> Updater::apply(const Batch& batch, double learning_rate, TrainState& state) {
  MemoryPool& memory = learner_.device().memory();
  memory.reset_peak();
  const int64_t retries_at_start = memory.stats().retries;
  const std::vector<int64_t> costs = batch.costs(train_.batch.unit);
  BatchPlan plan = state.plan;  // An update that is given up leaves the saved plan as it was.
  TrainingTotals totals;
  std::vector<IndexRange> pieces;
  int64_t retries_before_attempt = 0;
  for (int attempt = 1, attempts_alone = 0;; ++attempt) {
    totals = {.updates = 1, .learning_rate = learning_rate};
    pieces = split_evenly(costs, plan.sizer.size, learner_.most_pairs({plan.sizer.size, train_.batch.unit}));
    retries_before_attempt = memory.stats().retries;
    const auto failure = accumulate(batch, pieces, state, plan.recompute, totals);
    if (!failure) break;
    recover(batch, *failure, attempt, attempts_alone, state.step + 1, plan);
  }
  if (totals.pairs < batch.size()) {
    learner_.discard();
    return std::nullopt;
  }

  observer_(state.step + 1, "optimizer");
  const UpdateScale scale = scale_of(batch, state);
  const auto [loss_sum, gradient_norm, overflowed] = learner_.step(learning_rate, scale);
  if (scale.loss_scale) state.loss_scaler.finish_update(overflowed);
  if (overflowed) {
    note_overflow(scale, loss_sum, state);
    totals.skipped_updates = 1;
    totals.skipped_tokens = totals.target_tokens;
  } else {
    state.overflows_in_a_row = 0;
    if (const MovingAverage* average = learner_.average()) average->update(state.step);
    totals.loss = loss_sum;
    totals.gradient_norm = gradient_norm;
  }
  const MemoryStats stats = memory.stats();
  totals.peak_bytes = stats.peak_bytes;
  totals.allocator_retries = stats.retries - retries_at_start;
  int64_t largest_cost = 0;
  for (const IndexRange piece : pieces) largest_cost = std::max(largest_cost, total_cost(costs, piece));
  note_success(largest_cost, stats.retries - retries_before_attempt, plan.sizer);
  state.plan.sizer = plan.sizer;  // Recomputation that was turned on for one pair ends with its update.
  return totals;
}

}  // namespace nmt
