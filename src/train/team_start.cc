#include "train/team_start.h"

#include <unistd.h>

#include <random>
#include <set>
#include <sstream>

#include "base/log.h"
#include "base/pulse.h"
#include "data/training_files.h"
#include "ops/precision.h"
#include "workers/neighbours.h"

namespace nmt {
namespace {

// Only the memory limit is a worker's own affair.
std::vector<std::string> shared_settings(const Config& config) {
  std::vector<std::string> settings;
  std::istringstream lines(config.other_sections_yaml);
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (!line.starts_with("memory_limit:")) settings.push_back(line);
  }
  return settings;
}

Json describe_job(const Config& config, const RunOptions& options, const Device& device,
                  std::span<const ValidationSet> validation) {
  std::string validation_text;
  for (const ValidationSet& set : validation) validation_text += set.fingerprint({});
  return {{"the version of nmt-train", NMT_VERSION},
          {"the configuration", shared_settings(config)},
          {"--model_type", config.model_type.value_or("")},
          {"--seed", options.seed ? Json(*options.seed) : Json()},
          {"--with_eval", !validation.empty()},
          {"--checkpoint_path", options.checkpoint_path.string()},
          {"--continue_from_checkpoint", options.continue_from_checkpoint},
          {"the kind of device (a card, or the CPU)", device.id().is_cpu()},
          {"the training files", stamp_training_files(config.data)},
          {"the validation text", validation_text}};
}

std::string first_difference(const Json& theirs, const Json& ours) {
  if (!theirs.is_array() || !ours.is_array()) return "";
  const auto [left, right] = std::mismatch(theirs.begin(), theirs.end(), ours.begin(), ours.end());
  return fmt::format(" ('{}', against '{}')", left == theirs.end() ? "" : left->get<std::string>(),
                     right == ours.end() ? "" : right->get<std::string>());
}

void confirm_shared_folder(const Team& team, const Path& model_dir) {
  const Path file = model_dir / ".workers";
  const std::string drawn = std::to_string(std::random_device()());
  if (team.is_first()) write_file(file, drawn);
  const auto token = team.from_first(drawn).get<std::string>();
  const std::vector<Json> answers = team.gather(exists(file) && read_file(file) == token);
  if (team.is_first()) remove(file);
  if (const auto blind = std::ranges::find(answers, Json(false)); blind != answers.end()) {
    throw UserError(
        "worker {} doesn't see what worker 0 wrote in '{}'. Put model_dir in a folder that all machines share.",
        blind - answers.begin(), model_dir.string());
  }
}

}  // namespace

void confirm_same_job(const Team& team, const Config& config, const RunOptions& options, const Device& device,
                      std::span<const ValidationSet> validation) {
  if (team.is_alone()) return;
  const std::vector<Json> jobs = team.gather(describe_job(config, options, device, validation));
  for (int rank = 1; rank < team.size(); ++rank) {
    for (const auto& [part, value] : jobs.front().items()) {
      if (const Json theirs = jobs[rank].value(part, Json()); theirs != value) {
        throw UserError(
            "worker {} differs from worker 0 in {}{}. Give all workers one command, the same files in a shared folder, "
            "and a card each or none.",
            rank, part, first_difference(theirs, value));
      }
    }
  }
  const std::string card = device.card() ? ", card " + current_environment()["CUDA_VISIBLE_DEVICES"] : "";
  const std::vector<Json> places = team.gather(
      fmt::format("process {} on {}{}: {}, {} threads", getpid(), host_name(), card, device.name(), device.threads()));
  for (int rank = 0; rank < team.size(); ++rank)
    log::info("{:<13}{}", fmt::format("Worker {}:", rank), places[rank].get<std::string>());
}

TrainingInputs prepare_together(const Team& team, const Config& config, const RunOptions& options, int threads,
                                std::span<const ValidationSet> validation) {
  if (team.is_alone()) return prepare_training(config, options, threads, validation);
  const pulse::Pause learning_subwords;
  std::optional<TrainingInputs> inputs;
  Json found;
  if (team.is_first()) {
    const auto& checkpoint = inputs.emplace(prepare_training(config, options, threads, validation)).model.checkpoint;
    found = {{"start", inputs->start}, {"checkpoint", checkpoint ? checkpoint->folder.string() : ""}};
  }
  found = team.from_first(found);
  confirm_shared_folder(team, config.model_dir);
  return inputs ? std::move(*inputs)
                : read_prepared_training(config, found.at("start"), found.at("checkpoint").get<std::string>());
}

Precision common_precision(const Team& team, Precision wanted, const Device& device) {
  std::set<c10::ScalarType> types;
  for (const Json& type : team.gather(choose_precision(wanted, device).type)) types.insert(type.get<c10::ScalarType>());
  if (types.size() == 1) return wanted;
  log::info("Note: the workers' devices prefer different precisions, so they take the best that all of them have.");
  return types.contains(c10::kFloat) ? Precision::kFloat32 : Precision::kFloat16;
}

}  // namespace nmt
