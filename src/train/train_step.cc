#include "train/train_step.h"

#include <cmath>

#include "base/log.h"
#include "base/stop_signal.h"
#include "base/units.h"
#include "batch/micro_batches.h"
#include "runtime/gpu_failure.h"
#include "runtime/profiler_range.h"

namespace nmt {
namespace {

// Any other failure halves the micro-batch, so the attempts at an update are bounded by these and a logarithm.
constexpr int kAttemptsAlone = 4;

std::optional<TokenSampler> make_sampler(const TrainingSetup& setup) {
  const int64_t drawn = setup.config.params.sampled_softmax;
  if (drawn == 0) return std::nullopt;
  const int64_t vocabulary = setup.inputs.model.vocabulary().target;
  TokenSampler sampler(count_labels(setup.inputs.corpus.sample(), vocabulary), drawn);
  if (sampler.can_sample()) return sampler;
  log::info("Note: params.sampled_softmax would take most of the {} tokens, so all are scored.",
            format_count(vocabulary));
  return std::nullopt;
}

uint64_t checksum_of_tokens(const Batch& batch) {
  const auto bytes = [](const TokenIds& ids) {
    return std::string_view(reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof(TokenId));
  };
  return hash_bytes(bytes(batch.source.ids), hash_bytes(bytes(batch.labels)));
}

}  // namespace

TrainStep::TrainStep(const TrainingSetup& setup, TrainableModel& trainable, MetricsLog& metrics)
    : setup_(setup),
      batching_(setup.config.batching),
      trainable_(trainable),
      metrics_(metrics),
      shares_(setup.workers.size()),
      sampler_(make_sampler(setup)) {}

Batch TrainStep::own_share(const Batch& batch) const {
  return batch.slice(shares_.share_of(setup_.workers.rank(), batch.costs(BatchUnit::kTokens)));
}

int64_t TrainStep::count_micro_batches(const Batch& batch, const BatchPlan& plan) const {
  return std::ssize(split_evenly(own_share(batch).costs(batching_.batch.unit), plan.sizer.size));
}

std::optional<TrainStep::Failure> TrainStep::accumulate(const Batch& share, std::span<const IndexRange> micro_batches,
                                                        const UpdateScale& scale, const TrainState& state, Work& work) {
  const int64_t step = state.step + 1;
  const uint64_t dropout_key = derive_key(derive_key(state.seed, "dropout"), step);
  TrainingTotals& totals = work.totals = {};
  for (const IndexRange range : micro_batches) {
    if (StopSignal::received() != 0) break;
    const Batch micro_batch = share.slice(range);
    const ProfilerRange profiled("micro_batch", std::ssize(micro_batch.labels));
    std::string phase;
    const auto enter = [&](const char* name) { setup_.enter_phase(step, phase = name); };
    enter("forward");
    if (!fits_in_memory([&] {
          trainable_.accumulate(micro_batch, dropout_key, scale, work.plan.retention(), sample_ ? &*sample_ : nullptr,
                                [&] { enter("backward"); });
        })) {
      return Failure{phase, range};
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

void TrainStep::recover(const Batch& share, const Failure& failure, int attempt, int& attempts_alone, int64_t step,
                        BatchPlan& plan) {
  trainable_.discard();
  trainable_.device().memory().release_cache();
  const int64_t old_size = plan.sizer.size;
  plan.has_spare_memory = false;
  if (failure.pairs.size() > 1) {
    plan.sizer.shrink(total_cost(share.costs(batching_.batch.unit), failure.pairs), attempt);
  } else if (++attempts_alone == kAttemptsAlone) {
    const PairShape shape = share.shape(failure.pairs.begin);
    throw Interruption(
        "out of memory in the {} phase of step {}, {} times, at last on a single pair of {} source and {} target "
        "tokens, with a limit of {}. Close other programs that use this memory, or lower the length limits.",
        failure.phase, step, attempt, shape.source, shape.target, format_bytes(trainable_.device().memory().limit()));
  } else if (attempts_alone > 1 && batching_.recompute == Recompute::kAuto && !plan.recompute) {
    plan.recompute = true;
  }
  metrics_.write(out_of_memory_event(step, failure.phase, old_size, plan.sizer.size));
  log::info(
      "Step {}: memory ran out in the {} phase. Redoing the update in micro-batches of at most {} {}; nothing is lost.",
      step, failure.phase, format_count(plan.sizer.size), unit_name(batching_.batch.unit));
}

// No other worker hears of a replay, so none can be left waiting in a collective.
TrainStep::Work TrainStep::accumulate_with_replay(const Batch& share, const UpdateScale& scale,
                                                  const TrainState& state) {
  MemoryPool& memory = trainable_.device().memory();
  memory.reset_peak();
  const Stopwatch stopwatch;
  const int64_t retries_at_start = memory.stats().retries;
  const std::vector<int64_t> costs = share.costs(batching_.batch.unit);
  Work work{state.plan};  // An update that is given up leaves the saved plan as it was.
  for (int attempt = 1, attempts_alone = 0;; ++attempt) {
    const auto micro_batches = split_evenly(costs, work.plan.sizer.size);
    const int64_t retries_before = memory.stats().retries;
    if (const auto failure = accumulate(share, micro_batches, scale, state, work)) {
      recover(share, *failure, attempt, attempts_alone, state.step + 1, work.plan);
      continue;
    }
    if (setup_.config.train.workers.shares_follow_speed) trainable_.device().synchronize();
    const MemoryStats stats = memory.stats();
    for (const IndexRange range : micro_batches)
      work.largest_cost = std::max(work.largest_cost, total_cost(costs, range));
    work.recovered_retries = stats.retries - retries_before;
    work.totals.allocator_retries = stats.retries - retries_at_start;
    work.totals.peak_bytes = stats.peak_bytes;
    work.totals.seconds = stopwatch.seconds();
    return work;
  }
}

TrainingTotals TrainStep::add_up(const Batch& batch, const TrainingTotals& own) {
  if (setup_.workers.is_alone()) return own;
  const std::vector<Json> reports = setup_.workers.all_gather({checksum_of_tokens(batch), to_json(own)});
  TrainingTotals sum;
  for (int rank = 0; rank < setup_.workers.size(); ++rank) {
    if (reports[rank].at(0) != reports.front().at(0)) {
      throw Interruption("worker {} read other tokens for this update than worker 0. Check its disk and its memory.",
                         rank);
    }
    const TrainingTotals theirs = totals_from_json(reports[rank].at(1));
    if (setup_.config.train.workers.shares_follow_speed) shares_.note_speed(rank, theirs.target_tokens, theirs.seconds);
    sum.add(theirs);
  }
  return sum;
}

TrainableModel::StepResult TrainStep::step_together(double learning_rate, const UpdateScale& scale,
                                                    const TrainState& state) {
  const uint64_t rounding_key = derive_key(derive_key(state.seed, "rounding"), state.step + 1);
  if (setup_.exchange == nullptr) return trainable_.step(learning_rate, scale, state.step, nullptr, rounding_key);
  setup_.workers.set_activity(exchange_activity(trainable_.device().id()));
  try {
    const TrainableModel::StepResult result =
        trainable_.step(learning_rate, scale, state.step, setup_.exchange, rounding_key);
    setup_.workers.set_activity("between two updates. Check its disks.");
    return result;
  } catch (const std::exception& error) {  // The others are in a collective, where no message reaches them.
    end_job(fmt::format("worker {}: {}", setup_.workers.rank(), gpu_failure::explain(error).value_or(error.what())));
  }
}

void TrainStep::note_overflow(const UpdateScale& scale, double loss, TrainState& state) {
  const int64_t step = state.step + 1;
  // A loss that isn't finite blames the weights themselves.
  if (++state.overflows_in_a_row == 1) state.last_good_step = state.step - (std::isfinite(loss) ? 0 : 1);
  if (!trainable_.has_finite_weights())
    throw Diverged("training diverged at step {}: a weight is no longer a number.", step);
  Event event{"overflow", {{"step", step}, {"in_a_row", state.overflows_in_a_row}}};
  if (scale.loss_scale) {
    event.fields.emplace_back("loss_scale", *scale.loss_scale);
    event.fields.emplace_back("new_loss_scale", state.loss_scaler.scale);
    log::info(
        "Step {}: the gradients overflowed float16, so this update is skipped; now and then, that is normal. The loss "
        "scale is now {:g}.",
        step, state.loss_scaler.scale);
  } else if (setup_.workers.is_rank_zero()) {
    log::warning("step {}: the loss or the gradients are out of range, so this update is skipped.", step);
  }
  metrics_.write_on_rank_zero(event);
  if (state.overflows_in_a_row >= (scale.loss_scale ? kMostScaledOverflows : kMostOverflows))
    throw Diverged("training diverged at step {}: {} updates in a row overflowed.", step, state.overflows_in_a_row);
}

void TrainStep::note_success(Work& work) {
  if (work.recovered_retries > 0) {
    // From a clean start, whether an update needs a retry depends on that update alone, as a resumed run requires.
    trainable_.device().memory().release_cache();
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
            sizer.size < old_size ? "Allocator retries are frequent" : "Memory has been enough",
            format_count(sizer.size), unit_name(batching_.batch.unit));
}

std::optional<TrainingTotals> TrainStep::apply(const Batch& batch, double learning_rate, double progress,
                                               TrainState& state) {
  const ProfilerRange update_range("update", std::ssize(batch.labels));
  const bool is_scaled = trainable_.model().parameters().type() == at::kHalf;
  const UpdateScale scale{std::ssize(batch.labels), is_scaled ? std::optional(state.loss_scaler.scale) : std::nullopt};
  sample_ = sampler_ && progress < kSampledShareOfRun
                ? sampler_->sample(batch.labels, derive_key(derive_key(state.seed, "sample"), state.step + 1))
                : std::nullopt;
  Work work = accumulate_with_replay(own_share(batch), scale, state);
  TrainingTotals totals = add_up(batch, work.totals);
  if (totals.pairs < batch.size()) {
    trainable_.discard();
    return std::nullopt;
  }
  totals.updates = 1;
  totals.learning_rate = learning_rate;

  const MemoryPool& memory = trainable_.device().memory();
  const int64_t retries_before_step = memory.stats().retries;
  setup_.enter_phase(state.step + 1, "optimizer");
  const ProfilerRange step_range("optimizer");
  const auto [loss_sum, gradient_norm, overflowed] = step_together(learning_rate, scale, state);
  if (scale.loss_scale) state.loss_scaler.finish_update(overflowed);
  if (overflowed) {
    note_overflow(scale, loss_sum, state);
    totals.skipped_updates = 1;
    totals.skipped_tokens = totals.target_tokens;
  } else {
    state.overflows_in_a_row = 0;
    totals.loss = loss_sum;
    totals.gradient_norm = gradient_norm;
  }
  const MemoryStats stats = memory.stats();
  totals.peak_bytes = std::max(totals.peak_bytes, stats.peak_bytes);
  totals.allocator_retries += stats.retries - retries_before_step;
  work.recovered_retries += stats.retries - retries_before_step;
  note_success(work);
  state.plan.sizer = work.plan.sizer;  // Recomputation that was turned on for one pair ends with its update.
  state.plan.has_spare_memory = work.plan.has_spare_memory && work.recovered_retries == 0;
  return totals;
}

}  // namespace nmt
