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
#include "runtime/system_memory.h"
#include "train/checkpointer.h"

namespace nmt {
namespace {

std::string describe_size(const BatchEstimate& batch, BatchUnit unit) {
  return batch.largest > 0 ? fmt::format("up to {} {}", format_count(batch.largest), unit_name(unit))
                           : "it doesn't fit";
}

// Adds them to the event's JSON, and shows them.
std::string with_methods(const Event& event, const std::vector<MethodEstimate>& estimates, BatchUnit unit) {
  auto json = nlohmann::ordered_json::parse(event.to_json());
  log::info("Methods:     the most exact first; LoRA is for a model that is already trained");
  for (const auto& [method, plain, chosen] : estimates) {
    const std::vector<std::string> settings = method->settings();
    log::info("  {:<17} needs {:>10}; {}{}", method->name, format_bytes(plain.least_bytes),
              describe_size(plain.batch, unit),
              settings.empty() ? "" : fmt::format(" (--set {})", fmt::join(settings, " ")));
    json["methods"].push_back({{"name", method->name},
                               {"settings", settings},
                               {"least_bytes", plain.least_bytes},
                               {"largest", plain.batch.largest},
                               {"recompute", plain.batch.recompute}});
    if (chosen.offload == Offload::kNone) continue;
    log::info("    {:<15} needs {:>10} and {} of RAM; {}", "offloaded", format_bytes(chosen.least_bytes),
              format_bytes(chosen.host_bytes), describe_size(chosen.batch, unit));
    json["methods"].back()["offloaded"] = {{"offload", name_of(chosen.offload)},
                                           {"least_bytes", chosen.least_bytes},
                                           {"host_bytes", chosen.host_bytes},
                                           {"largest", chosen.batch.largest},
                                           {"recompute", chosen.batch.recompute}};
  }
  return json.dump();
}

// Shows it, and gives its event. `reserve` is the device's, beside its limit.
Event report_prediction(MemoryEstimator& estimator, const BatchingConfig& batching, const SearchBounds& bounds,
                        const LevelEstimate& level, int64_t limit, int64_t reserve) {
  const auto [largest, recompute] = level.batch;
  const int64_t size = size_to_choose(batching, bounds, largest);
  const MemoryEstimate need =
      estimator.estimate(bounds.longest, {size, bounds.unit}, retention_for(recompute), level.offload);
  const std::string bound = largest < bounds.largest ? "memory" : bounds.largest_reason;
  log::info("Estimate for {} of {}: a batch of about {} {}{} (bound: {}). Nothing was run; the real search may differ.",
            reserve > 0 ? "a GPU" : "a limit", format_bytes(limit + reserve), format_count(size),
            unit_name(batching.batch.unit), recompute ? ", with recomputation" : "", bound);
  log::info("Memory:      {}, reserve {}", need.describe(), format_bytes(reserve));
  if (level.offload != Offload::kNone)
    log::info("Offloading:  {}. {}", describe_offload(level.offload, need.host), level.cost.describe());
  return {"autotune",
          {{"estimate", true},
           {"batch_size", size},
           {"largest", largest},
           {"trials", int64_t{0}},
           {"static_bytes", need.on_device()},
           {"peak_bytes", need.total()},
           {"seconds", 0.0},
           {"limit_bytes", limit},
           {"bound", bound},
           {"recompute", recompute},
           {"offload", name_of(level.offload)},
           {"host_bytes", need.host},
           {"bus_bytes", level.cost.bus_bytes},
           {"offload_step_seconds", level.cost.step_seconds},
           {"offload_gradient_seconds", level.cost.gradient_seconds},
           {"weights_bytes", need.weights},
           {"gradients_bytes", need.gradients},
           {"optimizer_bytes", need.optimizer},
           {"activations_bytes", need.activations},
           {"reserve_bytes", reserve}}};
}

std::optional<int64_t> read_size_option(const Arguments& given, const std::string& name, const char* example) {
  const auto size = given.text(name);
  if (!size) return std::nullopt;
  const std::optional<int64_t> memory = parse_bytes(*size);
  if (memory.value_or(0) < kMiB)
    throw UserError("--{} is '{}', but it must be a size with its unit, such as {}.", name, *size, example);
  return memory;
}

}  // namespace

PlannedMemory read_memory_options(const Arguments& given) {
  return {read_size_option(given, "memory", "11GiB"), read_size_option(given, "host_memory", "16GiB")};
}

int64_t PlannedMemory::host_limit(const Device& here, bool is_for_gpu) const {
  constexpr int64_t kSystemsShare = 2 * kGiB;
  if (!host) return here.host_limit();
  if (!is_for_gpu)
    throw UserError("--host_memory is the RAM beside a GPU, and this plan is for the CPU. Add --memory, such as 6GiB.");
  return less_system_reserve(std::max<int64_t>(0, *host - kSystemsShare));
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
  const Event event = planner.search(plan, (resumed != nullptr ? resumed->step : 0) + 1);
  if (trainable.offload() != Offload::kNone)
    log::info("Offloading:  {}", describe_offload(trainable.offload(), trainable.resting().host));
  return event.to_json();
}

std::string run_autotune_prediction(const Config& config, const RunOptions& options, PlannedMemory planned) {
  const std::optional<int64_t> memory = planned.device;
  const BatchingConfig& batching = config.batching;
  const bool is_gpu = planned.is_gpu(options.device);
  Device device(planned.device_to_open(options.device));
  const int64_t host_limit = planned.host_limit(device, is_gpu || device.gpu());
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
  const MemoryLimits limits{limit, host_limit};
  const LevelEstimate level = estimate_chosen_level(trainable, estimator, batching, bounds, limits);
  const std::vector<MethodEstimate> methods = estimate_methods(trainable, capability, batching, bounds, limits);
  if (level.batch.largest < bounds.smallest) {
    print(with_methods({"autotune", {{"estimate", true}, {"batch_size", int64_t{0}}}}, methods, bounds.unit) + "\n");
    throw UserError("by the estimate, {}", explain_shortfall(trainable, capability, batching, bounds, limits));
  }
  return with_methods(report_prediction(estimator, batching, bounds, level, limit, reserve), methods, bounds.unit);
}

Command autotune_command() {
  const auto prepare = [](Arguments& given) -> Action {
    const PlannedMemory memory = read_memory_options(given);
    if (memory.device && !given.has("predict"))
      throw UserError("--memory goes with --predict. To limit a real search, set train.memory_limit.");
    if (memory.host && !given.has("predict"))
      throw UserError("--host_memory goes with --predict. A real search takes the RAM that is free.");
    return [given, memory] {
      RunOptions options = given.run;
      const Config config = load_config_to_train(given.sources, options);
      return print(
          (given.has("predict") ? run_autotune_prediction(config, options, memory) : run_autotune(config, options)) +
          "\n");
    };
  };
  return {"autotune",
          "Search for the batch size, and nothing else",
          "--config my.yml autotune --predict --memory 11GiB",
          {option::flag("predict", "Calculate an estimate instead of searching"),
           option::text("memory", "SIZE", "The GPU to estimate for, such as 11GiB"),
           option::text("host_memory", "SIZE", "The RAM beside it, such as 16GiB (default: what is free here)")},
          prepare};
}

}  // namespace nmt
