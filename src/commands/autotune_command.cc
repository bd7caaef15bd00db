#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "commands/commands.h"
#include "ops/precision.h"
#include "train/announcements.h"
#include "train/batch_planner.h"
#include "train/checkpoint_keeper.h"
#include "train/memory_estimate.h"

namespace nmt {
namespace {

constexpr int64_t kCardReserve = kGiB;  // CUDA's context and libraries, and a desktop.
constexpr int64_t kSmallestCard = 2 * kGiB;

// An RTX 20's attention takes less memory than that of later GPUs, which all take the same.
int planned_capability() { return cuda::device_count() > 0 ? cuda::capability_of(0) : 86; }

}  // namespace

std::string run_autotune(const Config& config, const RunOptions& options) {
  name_checkpoint_if_gpu_fails(config.model_dir);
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
  const std::optional<int> capability = is_card ? planned_capability() : device.capability();

  Learner learner(
      device, inputs.model, config,
      is_card ? choose_precision(train.precision, capability, false).type : settle_precision(train, device));
  learner.model().parameters().freeze(train.stages.front().freeze_layers);
  const SearchBounds bounds = search_bounds(train, inputs.corpus, train.update);
  const auto [largest, recompute] = estimate_batch(learner, train.recompute, bounds, limit, capability);
  if (largest < bounds.smallest)
    throw UserError("by the estimate, {}",
                    explain_shortfall(learner, train, inputs.corpus.longest(), limit, capability));
  const bool memory_bound = largest < bounds.largest;
  const int64_t size =
      memory_bound
          ? std::max(bounds.smallest, static_cast<int64_t>(static_cast<double>(largest) * train.autotune.scale))
          : largest;
  const MemoryEstimate need = estimate_memory(learner, bounds.extent(size), recompute, capability);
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
