#include "init/init.h"

#include "autotune/timing.h"
#include "autotune/what_fits.h"
#include "backend/precision.h"
#include "base/error.h"
#include "base/log.h"
#include "base/shell_quote.h"
#include "cli/commands/commands.h"
#include "cli/commands/given_text.h"

namespace nmt {

namespace {

constexpr double kShortestRun = 60;  // Seconds. A bare "20" was probably meant as minutes or hours.

// This machine's device, or the GPU that --memory describes.
class PlannedDevice {
 public:
  PlannedDevice(const DeviceRequest& request, const PlannedMemory& memory)
      : device_(memory.device_to_open(request)),
        machine_{device_.name(), device_.gpu().has_value(), memory.device.value_or(device_.memory().default_limit())},
        capability_(device_.capability()) {
    if (memory.device && memory.is_gpu(request)) {
      machine_ = {"a GPU of " + format_bytes(*memory.device), true, *memory.device - kGpuReserve};
      capability_ = planned_capability();
    }
    host_limit_ = memory.host_limit(device_, machine_.has_gpu);
  }

  const Machine& machine() const { return machine_; }

  std::vector<MethodFit> estimate(const ModelSpec& spec, VocabularySizes vocabulary, const Origin& origin,
                                  const Recipe& recipe) const {
    const int64_t longest = recipe.longest_sentence;
    const DeviceConfig config{.precision = Precision::kAuto, .model_overflows_float16 = origin.overflows_float16()};
    const TrainableModel trainable(
        device_, spec, vocabulary, {}, {},
        (capability_ ? choose_precision(config, capability_, false) : choose_precision(config, device_)).type);
    const BatchingConfig batching{.update = BatchLimit{recipe.update_tokens}, .recompute = Recompute::kTrue};
    const SearchBounds bounds{.smallest = longest,
                              .largest = std::max(kTokensWorthRunning, recipe.update_tokens),
                              .longest = {longest, longest}};
    std::vector<MethodFit> fits;
    const auto add = [&](const Method* method, const LevelEstimate& level) {
      fits.push_back({method, level.least_bytes, level.batch.largest, level.offload, level.host_bytes, level.cost});
    };
    for (const auto& [method, plain, chosen] :
         estimate_methods(trainable, capability_, batching, bounds, {machine_.memory, host_limit_})) {
      add(method, plain);
      if (chosen.offload != Offload::kNone) add(method, chosen);
    }
    return fits;
  }

  std::optional<TrainingSpeed> time(const Config& config, const ModelSpec& spec, VocabularySizes vocabulary,
                                    PairShape shape) {
    const log::Silence silence;
    device_.memory().release_cache();
    device_.limit_memory(config.device.memory_limit);
    TrainableModel trainable(device_, spec, vocabulary, config.params.optimizer,
                             {.smoothing = config.params.label_smoothing}, resolve_precision(config.device, device_));
    const auto timing = time_update(trainable, shape, config.batching.update.value_or(BatchLimit()).size,
                                    config.params.sampled_softmax, std::min(host_limit_, device_.host_limit()));
    if (!timing) return std::nullopt;
    return TrainingSpeed{timing->seconds_for_a_pair / static_cast<double>(shape.cost()), timing->seconds_for_a_step};
  }

 private:
  Device device_;
  Machine machine_;
  std::optional<int> capability_;
  int64_t host_limit_ = 0;
};

std::optional<double> read_time_option(const Arguments& given) {
  const auto text = given.text("max_time");
  if (!text) return std::nullopt;
  if (given.has("memory"))
    throw UserError("--max_time times this machine, and --memory plans for another. Leave out one of them.");
  const std::optional<double> seconds = parse_seconds(*text);
  if (seconds.value_or(0) < kShortestRun)
    throw UserError("--max_time is '{}', but it must be a minute or more, with its unit, such as 20m or 8h.", *text);
  return seconds;
}

std::optional<ExportFormat> read_format_option(const Arguments& given) {
  if (!given.has("export_format")) return std::nullopt;
  return static_cast<ExportFormat>(given.choice("export_format", kExportFormatNames));
}

}  // namespace

Path run_init(const Arguments& given, const std::optional<Retraining>& retraining) {
  const PlannedMemory memory = read_memory_options(given);
  PlannedDevice planned(given.run.device, memory);
  const InitRequest request{text_request("init", given),
                            retraining,
                            !given.has("no_cleaning"),
                            given.paths("general"),
                            std::bind_front(translate_with, given.run),
                            std::bind_front(&PlannedDevice::estimate, &planned),
                            memory.device ? TimeFunction() : std::bind_front(&PlannedDevice::time, &planned),
                            read_time_option(given),
                            read_format_option(given),
                            given.path("glossary")};
  return init_project(request, planned.machine());
}

Command init_command() {
  const auto prepare = [](Arguments& given) -> Action {
    check_text_options(given);
    read_format_option(given);
    read_memory_options(given);
    read_time_option(given);
    return [given] {
      const Path config = run_init(given);
      log::info("Wrote '{}', and the text beside it. Next:", config.string());
      return print(shell_command({given.run.invocation.front(), "--config", config, "train", "--with_eval"}) + "\n");
    };
  };
  return {
      "init", "Clean and divide a corpus, and write a configuration that suits it and this machine",
      "init corpus.en corpus.de",
      with_text_options(
          option::text("output_dir", "FOLDER", "A new folder (default: named for the languages, as en-de)"),
          {option::flag("no_cleaning", "Keep every pair, also those that look wrong"),
           option::list("validation", "FILE...", "Validation text of your own; then nothing is held out"),
           option::list("test", "FILE...", "Test text of your own"), option::glossary(),
           option::text("max_time", "TIME",
                        "Size the model and the run for this long on this machine, such as 20m or 8h"),
           option::text("memory", "SIZE", "Plan for a GPU of this size, such as 6GiB (default: this machine's)"),
           option::text("host_memory", "SIZE", "Plan for this much RAM beside the GPU (default: what is free here)"),
           option::text("export_format", "NAME",
                        "Set up a model that this format can hold, such as huggingface or argos"),
           option::list("general", "FILE...",
                        "With --checkpoint_path: general text, on which to watch what the model forgets")}),
      prepare};
}

}  // namespace nmt
