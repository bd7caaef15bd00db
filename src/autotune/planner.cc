#include "autotune/planner.h"

#include <fmt/ranges.h>

#include "autotune/probe.h"
#include "autotune/what_fits.h"
#include "base/error.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "base/units.h"

namespace nmt {
namespace {

std::string describe_bound(const std::string& bound) {
  if (bound == "memory") return "no more fits in memory";
  if (bound == "corpus") return "that holds the whole corpus, with memory to spare";
  return fmt::format("train.{} calls for no more, and there is memory to spare", bound);
}

std::string bound_of(const SearchResult& result, const SearchBounds& bounds) {
  if (result.end == SearchEnd::kTopOfSpace) return bounds.largest_reason;
  return result.end == SearchEnd::kMemory ? "memory" : "batch_size_autotune_timeout";
}

}  // namespace

MemoryLimits BatchPlanner::limits() const {
  return {trainable_.device().memory().limit(), trainable_.device().host_limit()};
}

void BatchPlanner::refuse() const {
  throw UserError("{}{}", batching_.stages.size() > 1 ? fmt::format("in stage {} of train.stages, ", stage_ + 1) : "",
                  explain_shortfall(trainable_, trainable_.device().capability(), batching_,
                                    search_bounds(batching_, corpus_, batching_.update), limits()));
}

// It freezes that stage's groups, which the estimate needs, as does a refusal.
Offload BatchPlanner::choose_level(size_t stage) {
  stage_ = stage;
  trainable_.model().parameters().freeze(batching_.stages[stage].freeze_layers);
  if (!trainable_.device().gpu()) return Offload::kNone;
  MemoryEstimator estimator(trainable_, trainable_.device().capability());
  const auto level =
      choose_offload(estimator, batching_, search_bounds(batching_, corpus_, batching_.update), limits());
  if (!level) refuse();
  return *level;
}

// Where the estimate was too kind. False if no higher level is left.
bool BatchPlanner::offload_more() {
  if (!trainable_.device().gpu()) return false;
  const MemoryEstimator estimator(trainable_, trainable_.device().capability());
  return std::ranges::any_of(possible_levels(estimator, batching_.offload, limits().host), [&](Offload level) {
    return level > trainable_.offload() &&
           fits_in_memory([&] { trainable_.enter_stage(batching_.stages[stage_].freeze_layers, level); });
  });
}

void BatchPlanner::set_up(size_t stage, const std::function<void()>& check) {
  if (!trainable_.device().gpu() && batching_.offload.value_or(Offload::kNone) != Offload::kNone)
    log::info("Note: train.offload is for a GPU. On the CPU, everything is in RAM already.");
  // Each stage then moves the weights, from where they take the least room.
  Offload highest = Offload::kNone;
  for (size_t each = batching_.stages.size(); each-- > stage;) highest = std::max(highest, choose_level(each));
  if (!fits_in_memory([&] { trainable_.allocate_weights(highest); })) refuse();
  for (size_t later = stage + 1; later < batching_.stages.size(); ++later) {
    enter_stage(later);
    while (!longest_pair_fits(batching_.recompute != Recompute::kFalse)) {
      if (!offload_more()) refuse();
    }
    check();
    trainable_.leave_stage();
  }
  enter_stage(stage);
  check();
}

void BatchPlanner::enter_stage(size_t stage) {
  const Offload level = choose_level(stage);
  const bool fits = fits_in_memory([&] { trainable_.enter_stage(batching_.stages[stage].freeze_layers, level); });
  if (!fits && !offload_more()) refuse();
}

bool BatchPlanner::longest_pair_fits(bool recompute) {
  return TrainingProbe(trainable_, batching_, corpus_.longest, recompute, emit_, 0).try_size(1).fits;
}

bool BatchPlanner::longest_pair_needs_recomputation() {
  const bool always = batching_.recompute == Recompute::kTrue;
  do {
    if (longest_pair_fits(always)) return always;
    if (batching_.recompute == Recompute::kAuto && longest_pair_fits(true)) return true;
  } while (offload_more());
  refuse();
}

std::string BatchPlanner::settings() const {
  const AutotuneConfig& search = batching_.autotune;
  const BatchLimit update = batching_.update.value_or(BatchLimit{});
  const std::vector<std::string> storage = Method{.storage = trainable_.optimizer().config().storage}.settings();
  return fmt::format(
             "device {}, precision {}, optimizer {} {}, limit {}, batch {} {}, update {} {}, recompute {}, longest "
             "{}+{}, frozen {}, dropout {}, search {} {} {} {} {}",
             trainable_.device().name(), c10::toString(trainable_.model().parameters().type()),
             trainable_.optimizer().name(), trainable_.keeps_average(),
             trainable_.device().configured_limit().value_or(0), batching_.batch.size, unit_name(batching_.batch.unit),
             update.size, unit_name(update.unit), fmt::underlying(batching_.recompute), corpus_.longest.source,
             corpus_.longest.target, batching_.stages[stage_].freeze_layers, trainable_.model().spec().dropout,
             fmt::underlying(search.mode), search.min, search.max.value_or(0), search.precision, search.scale) +
         (storage.empty() ? "" : fmt::format(", storage {}", storage)) +
         (trainable_.loss().may_sample ? ", sampled" : "") + (trainable_.loss().consistency > 0 ? ", two passes" : "") +
         (trainable_.offload() != Offload::kNone ? ", offload " + name_of(trainable_.offload()) : "");
}

BatchLimit BatchPlanner::update_size(const BatchPlan& plan) const {
  return batching_.update.value_or(BatchLimit{plan.searched_update_size, batching_.batch.unit});
}

// Only a GPU gains by keeping more. The margin is for the allocator's scraps.
bool BatchPlanner::has_spare_memory(const BatchPlan& plan) const {
  const Device& device = trainable_.device();
  if (!device.gpu() || plan.recompute || plan.sizer.size < plan.sizer.ceiling) return false;
  BatchLimit size{plan.sizer.ceiling, batching_.batch.unit};
  if (batching_.update && batching_.update->unit == size.unit) size.size = std::min(size.size, batching_.update->size);
  const int64_t needed =
      MemoryEstimator(trainable_, device.capability()).estimate(corpus_.longest, size, Retention::kAll).activations;
  return needed + needed / 10 <= device.memory().limit() - device.memory().stats().live_bytes;
}

void BatchPlanner::resolve(BatchPlan& plan, int64_t step, const ProcessGroup& workers) {
  bool sets_update_size = false;
  if (plan.settings == settings() && plan.peak_bytes <= trainable_.device().memory().limit()) {
    plan.stage = stage_;
  } else if (batching_.batch.size == 0) {
    sets_update_size = !keeps_update_size(plan);
    search(plan, step);
  } else {
    const bool recompute = longest_pair_needs_recomputation();  // It may change the settings.
    plan = {.settings = settings(), .stage = stage_, .sizer = {batching_.batch.size}, .recompute = recompute};
  }
  plan.has_spare_memory = has_spare_memory(plan);
  trainable_.exchange_in_pieces(
      std::ranges::count(workers.all_gather(trainable_.offload() == Offload::kGradients), Json(true)) > 0);
  if (batching_.update) return;
  // With `effective_batch_size: null`, an update is one micro-batch from each worker.
  const std::vector<Json> plans = workers.all_gather({sets_update_size, plan.searched_update_size, plan.sizer.ceiling});
  int64_t sum = 0;
  for (const Json& each : plans) sum += each.at(2).get<int64_t>();
  plan.searched_update_size = plans.front().at(0) == true ? sum : plans.front().at(1).get<int64_t>();
}

Event BatchPlanner::search(BatchPlan& plan, int64_t step) {
  const int64_t kept_update_size = keeps_update_size(plan) ? plan.searched_update_size : 0;
  const SearchBounds bounds =
      search_bounds(batching_, corpus_, kept_update_size > 0 ? update_size(plan) : batching_.update);
  const MemoryPool& memory = trainable_.device().memory();
  MemoryEstimator estimator(trainable_, trainable_.device().capability());
  SearchSpace space{bounds.smallest, bounds.largest, 0, memory.limit()};
  const Stopwatch stopwatch;
  int64_t trials = 0;
  const auto run = [&](bool recompute) {
    log::info("Searching for the batch size that fits in {}{}{}:", format_bytes(space.memory_limit),
              recompute ? ", with recomputation" : "",
              trainable_.offload() != Offload::kNone ? ", while offloading" : "");
    space.static_bytes = memory.stats().live_bytes;
    space.growth = [&](int64_t size) {
      return estimator.estimate(bounds.longest, {size, bounds.unit}, retention_for(recompute)).activations;
    };
    TrainingProbe probe(trainable_, batching_, corpus_.longest, recompute, emit_, step);
    const auto found = search_batch_size(space, batching_.autotune, probe);
    trials += probe.trials_reported();
    return found;
  };
  bool recompute = false;
  std::optional<SearchResult> result;
  do {
    recompute = estimator.largest_batch(batching_.recompute, bounds, memory.limit(), trainable_.offload()).recompute;
    result = run(recompute);
    if (!result && !recompute && batching_.recompute == Recompute::kAuto) {
      recompute = true;
      result = run(recompute);
    }
  } while (!result && offload_more());
  if (!result && batching_.autotune.min > 1 && trainable_.model().parameters().gradients().defined() &&
      longest_pair_fits(recompute)) {
    throw UserError("train.batch_size_autotune_min ({}) doesn't fit in {}. Lower it.", batching_.autotune.min,
                    format_bytes(space.memory_limit));
  }
  if (!result) refuse();

  plan = {.settings = settings(),
          .stage = stage_,
          .sizer = {result->batch_size},
          .recompute = recompute,
          .peak_bytes = result->peak_bytes};
  if (!batching_.update) plan.searched_update_size = kept_update_size > 0 ? kept_update_size : result->batch_size;
  const std::string bound = bound_of(*result, bounds);
  log::info("Chose {} {}; the largest that ran was {}: {}.", format_count(result->batch_size),
            unit_name(batching_.batch.unit), format_count(result->largest), describe_bound(bound));
  Event event{"autotune",
              {{"step", step},
               {"batch_size", result->batch_size},
               {"largest", result->largest},
               {"trials", trials},
               {"static_bytes", space.static_bytes},
               {"peak_bytes", result->peak_bytes},
               {"seconds", stopwatch.seconds()},
               {"limit_bytes", space.memory_limit},
               {"bound", bound},
               {"recompute", recompute},
               {"offload", name_of(trainable_.offload())},
               {"host_bytes", trainable_.resting().host}}};
  emit_(event);
  return event;
}

}  // namespace nmt
