#include <fmt/ranges.h>

#include "autotune/planner.h"
#include "autotune/what_fits.h"
#include "backend/precision.h"
#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "report/console.h"
#include "report/metrics_log.h"
#include "train/checkpointer.h"

namespace nmt {
namespace {

// Adds them to the event's JSON, and shows them.
std::string with_methods(const Event& event, const std::vector<MethodEstimate>& estimates, BatchUnit unit) {
  auto json = nlohmann::ordered_json::parse(event.to_json());
  log::info("Methods:     the most exact first; LoRA is for a model that is already trained");
  for (const auto& [method, bytes, batch] : estimates) {
    const std::vector<std::string> settings = method->settings();
    log::info(
        "  {:<17} needs {:>10}; {}{}", method->name, format_bytes(bytes),
        batch.largest > 0 ? fmt::format("up to {} {}", format_count(batch.largest), unit_name(unit)) : "it doesn't fit",
        settings.empty() ? "" : fmt::format(" (--set {})", fmt::join(settings, " ")));
    json["methods"].push_back({{"name", method->name},
                               {"settings", settings},
                               {"least_bytes", bytes},
                               {"largest", batch.largest},
                               {"recompute", batch.recompute}});
  }
  return json.dump();
}

}  // namespace

std::optional<int64_t> read_memory_option(const Arguments& given) {
  const auto size = given.text("memory");
  if (!size) return std::nullopt;
  const std::optional<int64_t> memory = parse_bytes(*size);
  if (memory.value_or(0) < kMiB)
    throw UserError("--memory is '{}', but it must be a size with its unit, such as 11GiB.", *size);
  return memory;
}

int planned_capability() { return cuda::device_count() > 0 ? cuda::capability_of(0) : 86; }

std::string run_autotune(const Config& config, const RunOptions& options) {
  name_checkpoint_if_gpu_fails(config.model_dir);
  Device device(options.device);
  const TrainingInputs inputs = prepare_training(config, options, device.threads());
  device.limit_memory(config.device.memory_limit);
  MetricsLog metrics(config.model_dir);
  TrainableModel trainable = make_trainable(device, inputs.model, config, resolve_precision(config.device, device));
  BatchPlanner planner(config.batching, inputs.corpus.extent(), trainable,
                       [&](const Event& event) { metrics.write(event); });
  planner.set_up(0);
  trainable.model().parameters().initialize(options.seed.value_or(kDefaultSeed));
  announce_model(trainable);
  BatchPlan plan;
  const Checkpoint* resumed = inputs.resumed_checkpoint();
  return planner.search(plan, (resumed != nullptr ? resumed->step : 0) + 1).to_json();
}

std::string run_autotune_prediction(const Config& config, const RunOptions& options, std::optional<int64_t> memory) {
  const BatchingConfig& batching = config.batching;
  const bool is_gpu = memory > kSmallestGpu && options.device.name != "cpu";
  Device device(memory ? DeviceRequest{"cpu", options.device.threads} : options.device);
  const TrainingInputs inputs = prepare_training(config, options, device.threads());
  const std::optional<int64_t> configured = config.device.memory_limit;
  if (!memory && !configured) device.limit_memory(std::nullopt);
  const int64_t reserve = is_gpu ? kGpuReserve : 0;
  const int64_t limit = memory.value_or(configured.value_or(device.memory().limit())) - reserve;
  const std::optional<int> capability = is_gpu ? planned_capability() : device.capability();

  TrainableModel trainable = make_trainable(
      device, inputs.model, config,
      is_gpu ? choose_precision(config.device, capability, false).type : resolve_precision(config.device, device));
  trainable.model().parameters().freeze(batching.stages.front().freeze_layers);
  const SearchBounds bounds = search_bounds(batching, inputs.corpus.extent(), batching.update);
  MemoryEstimator estimator(trainable, capability);
  const auto [largest, recompute] = estimator.largest_batch(batching.recompute, bounds, limit);
  const std::vector<MethodEstimate> methods = estimate_methods(trainable, capability, batching, bounds, limit);
  if (largest < bounds.smallest) {
    print(with_methods({"autotune", {{"estimate", true}, {"batch_size", int64_t{0}}}}, methods, bounds.unit) + "\n");
    throw UserError("by the estimate, {}", explain_shortfall(trainable, capability, batching, bounds, limit));
  }
  const bool memory_bound = largest < bounds.largest;
  const int64_t size =
      memory_bound
          ? std::max(bounds.smallest, static_cast<int64_t>(static_cast<double>(largest) * batching.autotune.scale))
          : largest;
  const MemoryEstimate need = estimator.estimate(bounds.longest, {size, bounds.unit}, retention_for(recompute));
  const std::string bound = memory_bound ? "memory" : bounds.largest_reason;
  log::info("Estimate for {} of {}: a batch of about {} {}{} (bound: {}). Nothing was run; the real search may differ.",
            is_gpu ? "a GPU" : "a limit", format_bytes(limit + reserve), format_count(size),
            unit_name(batching.batch.unit), recompute ? ", with recomputation" : "", bound);
  log::info("Memory:      {}, reserve {}", need.describe(), format_bytes(reserve));
  const Event event{"autotune",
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
                     {"reserve_bytes", reserve}}};
  return with_methods(event, methods, bounds.unit);
}

Command autotune_command() {
  const auto prepare = [](Arguments& given) -> Action {
    const std::optional<int64_t> memory = read_memory_option(given);
    if (memory && !given.has("predict"))
      throw UserError("--memory goes with --predict. To limit a real search, set train.memory_limit.");
    return [given, memory] {
      const Config config = load_config_to_train(given.sources, given.run);
      RunOptions options = given.run;
      options.seed = config.seed;
      return print(
          (given.has("predict") ? run_autotune_prediction(config, options, memory) : run_autotune(config, options)) +
          "\n");
    };
  };
  return {"autotune",
          "Search for the batch size, and nothing else",
          "--config my.yml autotune --predict --memory 11GiB",
          {option::flag("predict", "Calculate an estimate instead of searching"),
           option::text("memory", "SIZE", "The GPU to estimate for, such as 11GiB")},
          prepare};
}

}  // namespace nmt
