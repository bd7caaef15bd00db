#include "train/worker_sync.h"

#include <unistd.h>

#include <random>
#include <set>
#include <sstream>

#include "backend/precision.h"
#include "base/liveness.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "data/training_files.h"
#include "distributed/process_group.h"

namespace nmt {
namespace {

// Only the memory limit and offloading are a worker's own affair.
std::vector<std::string> shared_settings(const Config& config) {
  std::vector<std::string> settings;
  std::istringstream lines(config.other_sections_yaml);
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (!line.starts_with("memory_limit:") && !line.starts_with("offload:")) settings.push_back(line);
  }
  return settings;
}

Json describe_job(const Config& config, const RunOptions& options, const Device& device,
                  std::span<const ValidationSet> validation) {
  std::string validation_text;
  for (const ValidationSet& set : validation) validation_text += set.fingerprint();
  return {{"the version of nmt-train", NMT_VERSION},
          {"the configuration", shared_settings(config)},
          {"--model_type", config.model_type.value_or("")},
          {"--seed", options.seed ? Json(*options.seed) : Json()},
          {"--with_eval", !validation.empty()},
          {"--checkpoint_path", options.checkpoint_path.string()},
          {"--continue_from_checkpoint", options.continue_from_checkpoint},
          {"the kind of device (a GPU, or the CPU)", device.id().is_cpu()},
          {"the training files", stamp_training_files(config.data)},
          {"the validation text", validation_text}};
}

std::string first_difference(const Json& theirs, const Json& ours) {
  if (!theirs.is_array() || !ours.is_array()) return "";
  const auto [left, right] = std::mismatch(theirs.begin(), theirs.end(), ours.begin(), ours.end());
  return fmt::format(" ('{}', against '{}')", left == theirs.end() ? "" : left->get<std::string>(),
                     right == ours.end() ? "" : right->get<std::string>());
}

void confirm_shared_folder(const ProcessGroup& workers, const Path& model_dir) {
  const Path file = model_dir / ".workers";
  const std::string drawn = std::to_string(std::random_device()());
  if (workers.is_rank_zero()) write_file(file, drawn);
  const auto token = workers.broadcast(drawn).get<std::string>();
  const std::vector<Json> answers = workers.all_gather(exists(file) && read_file(file) == token);
  if (workers.is_rank_zero()) remove(file);
  if (const auto blind = std::ranges::find(answers, Json(false)); blind != answers.end()) {
    throw UserError(
        "worker {} doesn't see what worker 0 wrote in '{}'. Put model_dir in a folder that all machines share.",
        blind - answers.begin(), model_dir.string());
  }
}

uint64_t checksum_of_weights(const Parameters& parameters) {
  uint64_t checksum = 0;
  for (const Parameter& parameter : parameters.all()) {
    if (!parameter.storage.is_stored_once)
      read_bytes_on_host(parameter.stored(), [&](std::string_view bytes) { checksum = hash_bytes(bytes, checksum); });
  }
  return checksum;
}

}  // namespace

void confirm_same_job(const ProcessGroup& workers, const Config& config, const RunOptions& options,
                      const Device& device, std::span<const ValidationSet> validation) {
  if (workers.is_alone()) return;
  const std::vector<Json> jobs = workers.all_gather(describe_job(config, options, device, validation));
  for (int rank = 1; rank < workers.size(); ++rank) {
    for (const auto& [part, value] : jobs.front().items()) {
      if (const Json theirs = jobs[rank].value(part, Json()); theirs != value) {
        throw UserError(
            "worker {} differs from worker 0 in {}{}. Give all workers one command, the same files in a shared folder, "
            "and a GPU each or none.",
            rank, part, first_difference(theirs, value));
      }
    }
  }
  const std::string gpu = device.gpu() ? ", GPU " + current_environment()["CUDA_VISIBLE_DEVICES"] : "";
  const std::vector<Json> places = workers.all_gather(fmt::format(
      "process {} on {}{}: {}, {}", getpid(), host_name(), gpu, device.name(), count_of(device.threads(), "thread")));
  for (int rank = 0; rank < workers.size(); ++rank)
    log::info("{:<13}{}", fmt::format("Worker {}:", rank), places[rank].get<std::string>());
}

TrainingInputs prepare_together(const ProcessGroup& workers, const Config& config, const RunOptions& options,
                                int threads, std::span<const ValidationSet> validation) {
  if (workers.is_alone()) return prepare_training(config, options, threads, validation);
  const liveness::Pause learning_subwords;
  std::optional<TrainingInputs> inputs;
  Json found;
  if (workers.is_rank_zero()) {
    const auto& checkpoint = inputs.emplace(prepare_training(config, options, threads, validation)).model.checkpoint;
    found = {{"start", inputs->start}, {"checkpoint", checkpoint ? checkpoint->folder.string() : ""}};
  }
  found = workers.broadcast(found);
  confirm_shared_folder(workers, config.model_dir);
  return inputs ? std::move(*inputs)
                : read_prepared_training(config, found.at("start"), found.at("checkpoint").get<std::string>());
}

Precision common_precision(const ProcessGroup& workers, const DeviceConfig& config, const Device& device) {
  std::set<c10::ScalarType> types;
  for (const Json& type : workers.all_gather(choose_precision(config, device).type))
    types.insert(type.get<c10::ScalarType>());
  if (types.size() == 1) return config.precision;
  log::info("Note: the workers' devices prefer different precisions, so they take the best that all of them have.");
  return types.contains(c10::kFloat) ? Precision::kFloat32 : Precision::kFloat16;
}

Event sync_weights(TensorExchange& exchange, TrainableModel& trainable, int64_t step) {
  const std::vector<Json> checksums =
      exchange.workers().all_gather(checksum_of_weights(trainable.model().parameters()));
  const int64_t differing = std::ssize(checksums) - std::ranges::count(checksums, checksums.front());
  if (differing > 0) {
    exchange.workers().set_activity(exchange_activity(trainable.device().id()));
    trainable.take_state_of_first(exchange);
    trainable.device().synchronize();
    log::info("Step {}: {} had rounded differently, and took the first worker's state.", step,
              count_of(differing, "worker"));
  }
  return {"weights_check", {{"step", step}, {"workers", std::ssize(checksums)}, {"differing", differing}}};
}

}  // namespace nmt
