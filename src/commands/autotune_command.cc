#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "commands/commands.h"
#include "ops/precision.h"
#include "train/announcements.h"
#include "train/batch_planner.h"
#include "train/memory_estimate.h"

namespace nmt {
namespace {

constexpr int64_t kCardReserve = kGiB;  // CUDA's context and libraries, and a desktop.
constexpr int64_t kSmallestCard = 2 * kGiB;
constexpr int kAssumedCapability = 86;  // Either 16-bit type takes the same memory.

}  // namespace

std::string run_autotune(const Config& config, const RunOptions& options) {
  const Device device(options);
  const TrainingInputs inputs = prepare_training(config, options, device.threads());
  device.limit_memory(config.train.memory_limit);
  MetricsLog metrics(config.model_dir);
  Learner learner(device, inputs.model, config, settle_precision(config.train, device));
  BatchPlanner planner(config.train, inputs.corpus, learner, metrics);
  planner.set_up(0);
  learner.model().parameters().initialize(options.seed.value_or(kDefaultSeed));
  announce_model(learner);
  BatchPlan plan;
  const Checkpoint* resumed = inputs.resumed_checkpoint();
  return planner.search(plan, (resumed != nullptr ? resumed->step : 0) + 1).to_json();
}

std::string run_autotune_prediction(const Config& config, const RunOptions& options, std::optional<int64_t> memory) {
  const TrainConfig& train = config.train;
  const bool is_card = memory > kSmallestCard && options.device != "cpu";
  const Device device(memory ? RunOptions{.device = "cpu", .threads = options.threads} : options);
  const TrainingInputs inputs = prepare_training(config, options, device.threads());
  if (!memory && !train.memory_limit) device.limit_memory(std::nullopt);
  const int64_t reserve = is_card ? kCardReserve : 0;
  const int64_t limit = memory.value_or(train.memory_limit.value_or(device.memory().limit())) - reserve;
  const c10::DeviceType type = is_card ? c10::kCUDA : device.id().type();

  Learner learner(
      device, inputs.model, config,
      is_card ? choose_precision(train.precision, kAssumedCapability, false).type : settle_precision(train, device));
  learner.model().parameters().freeze(train.stages.front().freeze_layers);
  const SearchBounds bounds = search_bounds(train, inputs.corpus, train.update);
  const auto [largest, recompute] = estimate_batch(learner, train.recompute, bounds, limit, type);
  if (largest < bounds.smallest)
    throw UserError("by the estimate, {}", explain_shortfall(learner, train, inputs.corpus.longest(), limit, type));
  const bool memory_bound = largest < bounds.largest;
  const int64_t size =
      memory_bound
          ? std::max(bounds.smallest, static_cast<int64_t>(static_cast<double>(largest) * train.autotune.scale))
          : largest;
  const MemoryEstimate need = estimate_memory(learner, size * bounds.tokens_per_unit, recompute, type);
  const std::string bound = memory_bound ? "memory" : bounds.largest_reason;
  log::info("Estimate for {} of {}: a batch of about {} {}{} (bound: {}). Nothing was run; the real search may differ.",
            is_card ? "a card" : "a limit", format_bytes(limit + reserve), format_count(size),
            unit_name(train.batch.unit), recompute ? ", with recomputation" : "", bound);
  log::info("Memory:      {}, reserve {}", need.describe(), format_bytes(reserve));
  return Event{"autotune",
               {{"estimate", true},
                {"batch_size", size},
                {"largest", largest},
                {"trials", int64_t{0}},
                {"static_bytes", need.resting()},
                {"peak_bytes", need.total()},
                {"seconds", 0.0},
                {"limit_bytes", limit},
                {"bound", bound},
                {"recompute", recompute},
                {"weights_bytes", need.weights},
                {"gradients_bytes", need.gradients},
                {"optimizer_bytes", need.optimizer},
                {"activations_bytes", need.activations},
                {"reserve_bytes", reserve}}}
      .to_json();
}

}  // namespace nmt
