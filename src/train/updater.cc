#include "train/updater.h"

#include <cmath>

#include "base/log.h"
#include "base/stop_signal.h"
#include "base/units.h"
#include "budget/split.h"
#include "runtime/gpu_failure.h"
#include "runtime/profiler_range.h"

namespace nmt {
namespace {

// Any other failure halves the micro-batch, so the attempts at an update are bounded by these and a logarithm.
constexpr int kAttemptsAlone = 4;

uint64_t checksum_of_tokens(const Batch& batch) {
  const auto bytes = [](const TokenIds& ids) {
    return std::string_view(reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof(TokenId));
  };
  return hash_bytes(bytes(batch.source.ids), hash_bytes(bytes(batch.labels)));
}

}  // namespace

Batch Updater::own_share(const Batch& batch) const {
  return batch.slice(shares_.share_of(setup_.team.rank(), batch.costs(BatchUnit::kTokens)));
}

std::vector<IndexRange> Updater::split(std::span<const int64_t> costs, const BatchPlan& plan) const {
  return split_evenly(costs, plan.sizer.size, learner_.most_pairs({plan.sizer.size, train_.batch.unit}));
}

int64_t Updater::count_micro_batches(const Batch& batch, const BatchPlan& plan) const {
  return std::ssize(split(own_share(batch).costs(train_.batch.unit), plan));
}

std::optional<Updater::Failure> Updater::accumulate(const Batch& share, std::span<const IndexRange> pieces,
                                                    const UpdateScale& scale, const TrainState& state, Work& work) {
  const int64_t step = state.step + 1;
  const uint64_t dropout_key = derive_key(derive_key(state.seed, "dropout"), step);
  TrainingTotals& totals = work.totals = {};
  for (const IndexRange piece : pieces) {
    if (StopSignal::received() != 0) break;
    const Batch micro_batch = share.slice(piece);
    const ProfilerRange range("micro_batch", std::ssize(micro_batch.labels));
    std::string phase;
    const auto enter = [&](const char* name) { setup_.enter_phase(step, phase = name); };
    enter("forward");
    if (!fits_in_memory([&] {
          learner_.accumulate(micro_batch, dropout_key, scale, work.plan.recompute, [&] { enter("backward"); });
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

void Updater::recover(const Batch& share, const Failure& failure, int attempt, int& attempts_alone, int64_t step,
                      BatchPlan& plan) {
  learner_.discard();
  learner_.device().memory().release_cache();
  const int64_t old_size = plan.sizer.size;
  if (failure.pairs.size() > 1) {
    plan.sizer.shrink(total_cost(share.costs(train_.batch.unit), failure.pairs), attempt);
  } else if (++attempts_alone == kAttemptsAlone) {
    const PairShape shape = share.shape(failure.pairs.begin);
    throw Interruption(
        "out of memory in the {} phase of step {}, {} times, at last on a single pair of {} source and {} target "
        "tokens, with a limit of {}. Close other programs that use this memory, or lower the length limits.",
        failure.phase, step, attempt, shape.source, shape.target, format_bytes(learner_.device().memory().limit()));
  } else if (attempts_alone > 1 && train_.recompute == Recompute::kAuto && !plan.recompute) {
    plan.recompute = true;
  }
  metrics_.write(out_of_memory_event(step, failure.phase, old_size, plan.sizer.size));
  log::info("Step {}: memory ran out in the {} phase. Redoing the update in pieces of at most {} {}; nothing is lost.",
            step, failure.phase, format_count(plan.sizer.size), unit_name(train_.batch.unit));
}

// No other worker hears of a replay, so none can be left waiting in a collective.
Updater::Work Updater::accumulate_with_replay(const Batch& share, const UpdateScale& scale, const TrainState& state) {
  MemoryPool& memory = learner_.device().memory();
  memory.reset_peak();
  const Stopwatch stopwatch;
  const int64_t retries_at_start = memory.stats().retries;
  const std::vector<int64_t> costs = share.costs(train_.batch.unit);
  Work work{state.plan};  // An update that is given up leaves the saved plan as it was.
  for (int attempt = 1, attempts_alone = 0;; ++attempt) {
    const auto pieces = split(costs, work.plan);
    const int64_t retries_before = memory.stats().retries;
    if (const auto failure = accumulate(share, pieces, scale, state, work)) {
      recover(share, *failure, attempt, attempts_alone, state.step + 1, work.plan);
      continue;
    }
    if (train_.workers.shares_follow_speed) learner_.device().synchronize();
    const MemoryStats stats = memory.stats();
    for (const IndexRange piece : pieces) work.largest_cost = std::max(work.largest_cost, total_cost(costs, piece));
    work.recovered_retries = stats.retries - retries_before;
    work.totals.allocator_retries = stats.retries - retries_at_start;
    work.totals.peak_bytes = stats.peak_bytes;
    work.totals.seconds = stopwatch.seconds();
    return work;
  }
}

TrainingTotals Updater::add_up(const Batch& batch, const TrainingTotals& own) {
  if (setup_.team.is_alone()) return own;
  const std::vector<Json> reports = setup_.team.gather({checksum_of_tokens(batch), to_json(own)});
  TrainingTotals sum;
  for (int rank = 0; rank < setup_.team.size(); ++rank) {
    if (reports[rank].at(0) != reports.front().at(0)) {
      throw Interruption("worker {} read other tokens for this update than worker 0. Check its disk and its memory.",
                         rank);
    }
    const TrainingTotals theirs = totals_from_json(reports[rank].at(1));
    if (train_.workers.shares_follow_speed) shares_.note_speed(rank, theirs.target_tokens, theirs.seconds);
    sum.add(theirs);
  }
  return sum;
}

Learner::StepResult Updater::step_together(double learning_rate, const UpdateScale& scale) {
  if (setup_.exchange == nullptr) return learner_.step(learning_rate, scale);
  setup_.team.set_activity(exchange_activity(learner_.device().id()));
  try {
    const Learner::StepResult result = learner_.step(learning_rate, scale, setup_.exchange);
    setup_.team.set_activity("between two updates. Check its disks.");
    return result;
  } catch (const std::exception& error) {  // The others are in a collective, where no message reaches them.
    end_job(fmt::format("worker {}: {}", setup_.team.rank(), gpu_failure::explain(error).value_or(error.what())));
  }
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
  } else if (setup_.team.is_first()) {
    log::warning("step {}: the loss or the gradients are out of range, so this update is skipped.", step);
  }
  metrics_.write_if_first(event);
  if (state.overflows_in_a_row >= (scale.loss_scale ? kMostScaledOverflows : kMostOverflows))
    throw Diverged("training diverged at step {}: {} updates in a row overflowed.", step, state.overflows_in_a_row);
}

void Updater::note_success(Work& work) {
  if (work.recovered_retries > 0) {
    // From a clean start, whether an update needs a retry depends on that update alone, as a resumed run requires.
    learner_.device().memory().release_cache();
    if (!std::exchange(has_explained_retries_, true)) {
      log::info(
          "Note: the allocator had to tidy its memory and try again, which worked. Nothing was lost. Such retries are "
          "counted in metrics.jsonl.");
    }
  }
  BatchSizer& sizer = work.plan.sizer;
  const int64_t old_size = sizer.size;
  sizer.finish_update(work.largest_cost, work.recovered_retries > 0);
  if (sizer.size == old_size) return;
  log::info("{}: the batch size is now {} {}. The updates stay the same.",
            sizer.size < old_size ? "Allocator retries are frequent" : "Memory has been calm", format_count(sizer.size),
            unit_name(train_.batch.unit));
}

std::optional<TrainingTotals> Updater::apply(const Batch& batch, double learning_rate, TrainState& state) {
  const ProfilerRange update_range("update", std::ssize(batch.labels));
  const bool is_scaled = learner_.model().parameters().type() == at::kHalf;
  const UpdateScale scale{std::ssize(batch.labels), is_scaled ? std::optional(state.loss_scaler.scale) : std::nullopt};
  Work work = accumulate_with_replay(own_share(batch), scale, state);
  TrainingTotals totals = add_up(batch, work.totals);
  if (totals.pairs < batch.size()) {
    learner_.discard();
    return std::nullopt;
  }
  totals.updates = 1;
  totals.learning_rate = learning_rate;

  const MemoryPool& memory = learner_.device().memory();
  const int64_t retries_before_step = memory.stats().retries;
  setup_.enter_phase(state.step + 1, "optimizer");
  const ProfilerRange step_range("optimizer");
  const auto [loss_sum, gradient_norm, overflowed] = step_together(learning_rate, scale);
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
  totals.peak_bytes = std::max(totals.peak_bytes, stats.peak_bytes);
  totals.allocator_retries += stats.retries - retries_before_step;
  work.recovered_retries += stats.retries - retries_before_step;
  note_success(work);
  state.plan.sizer = work.plan.sizer;  // Recomputation that was turned on for one pair ends with its update.
  return totals;
}

}  // namespace nmt
