#include "formats/checkpoint_store.h"

#include <zlib.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/units.h"
#include "formats/other_trainers.h"

namespace nmt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "ckpt-";
constexpr const char* kStateFile = "state.json";
constexpr const char* kScratchFolder = ".ckpt-partial";
constexpr int64_t kMaxStateBytes = 16 * kMiB;

class DamagedCheckpoint : public UserError {
 public:
  DamagedCheckpoint(const Path& folder, std::string_view reason)
      : UserError("the checkpoint '{}' is damaged: {}.", folder.string(), reason) {}
};

uint32_t checksum(const Path& path) {
  File file(path, File::Mode::kRead);
  std::vector<char> buffer(size_t{1} << 20U);
  uLong crc = 0;
  while (const size_t count = file.read_some(buffer))
    crc = crc32(crc, reinterpret_cast<const Bytef*>(buffer.data()), count);
  return crc;
}

Json read_state(const Path& folder) {
  const Path file = folder / kStateFile;
  if (!is_regular_file(symlink_status(file)) || file_size(file) > kMaxStateBytes) return Json::value_t::discarded;
  return parse_json(read_file(file));
}

bool is_ours(const Path& folder) {
  const Json state = read_state(folder);
  return state.contains("format_version") && state.contains("crc32");
}

// A link could lead out of the folder, and a pipe would never end.
void require_plain_files(const Path& folder) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    const Path extension = entry.path().extension();
    const bool may_be_read =
        extension == ".safetensors" || extension == ".json" || extension == ".yml" || extension == ".model";
    if (may_be_read && !is_regular_file(entry.symlink_status()))
      throw DamagedCheckpoint(folder, entry.path().filename().string() + " is a link, or not a plain file");
  }
}

Checkpoint verify(const Path& folder, CheckpointUse use) {
  if (!exists(folder / kStateFile)) throw DamagedCheckpoint(folder, "state.json is missing");
  require_plain_files(folder);
  try {
    const Json state = read_state(folder);
    if (const Json& version = state.at("format_version"); version.is_number() && version > kCheckpointFormatVersion) {
      throw UserError("'{}' has format version {}, and this nmt-train reads up to {}. Update nmt-train.",
                      folder.string(), version.dump(), kCheckpointFormatVersion);
    }
    if (fails_checksum(state)) throw DamagedCheckpoint(folder, "state.json fails its checksum");
    for (const auto& [name, expected] : state.at("crc32").items()) {
      if (name == kOptimizerFile && use == CheckpointUse::kTranslate) continue;
      std::error_code missing;
      if (Path(name).has_parent_path() || !is_regular_file(symlink_status(folder / name, missing)))
        throw DamagedCheckpoint(folder, name + " is missing");
      if (expected != checksum(folder / name)) throw DamagedCheckpoint(folder, name + " fails its checksum");
    }
    if (!state.at("step").is_number_unsigned()) throw DamagedCheckpoint(folder, "state.json has no step");
    return {folder, state.at("step"), state.at("training").dump(), state.at("crc32").contains(kOptimizerFile)};
  } catch (const Json::exception&) {
    throw DamagedCheckpoint(folder, "state.json is unreadable");
  }
}

void write_state(const Path& folder, Json state, const std::string& training_state) {
  state["training"] = Json::parse(training_state);
  replace_file(folder / kStateFile, dump_with_checksum(state));
}

}  // namespace

Path checkpoint_folder(const Path& model_dir, int64_t step) { return model_dir / fmt::format("{}{}", kPrefix, step); }

std::vector<int64_t> checkpoint_steps(const Path& model_dir) {
  std::vector<int64_t> steps;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(model_dir, missing)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(kPrefix)) continue;
    int64_t step = 0;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), step);
    if (entry.is_directory() && entry.path() == checkpoint_folder(model_dir, step)) steps.push_back(step);
  }
  std::ranges::sort(steps, std::greater<>());
  return steps;
}

void refuse_foreign_checkpoints(const Path& model_dir) {
  refuse_other_trainers_files(model_dir);
  const std::vector<int64_t> steps = checkpoint_steps(model_dir);
  const auto may_be_ours = [&](int64_t step) {
    const Path folder = checkpoint_folder(model_dir, step);
    return exists(folder / kModelConfigFile) || is_ours(folder);
  };
  if (!steps.empty() && std::ranges::none_of(steps, may_be_ours))
    refuse_checkpoints_of("another trainer's", model_dir, checkpoint_folder(model_dir, steps.front()));
}

void require_no_checkpoints(const Path& output_dir) {
  refuse_foreign_checkpoints(output_dir);
  if (!checkpoint_steps(output_dir).empty() || exists(output_dir / kStateFile))
    throw UserError("'{}' already holds a model. Choose a new --output_dir.", output_dir.string());
}

std::optional<Checkpoint> latest_checkpoint(const Path& model_dir, CheckpointUse use) {
  const std::vector<int64_t> steps = checkpoint_steps(model_dir);
  for (const int64_t step : steps) {
    try {
      return verify(checkpoint_folder(model_dir, step), use);
    } catch (const DamagedCheckpoint& damage) {
      if (step == steps.back()) {
        throw UserError("{} There is no earlier one. Restore it from a copy, or choose a new model_dir.",
                        damage.what());
      }
      log::warning("{} Trying the one before it.", damage.what());
    }
  }
  return std::nullopt;
}

Checkpoint open_checkpoint(const Path& path, CheckpointUse use) {
  for (const Path& folder : {path, path / kExportedCheckpointFolder}) {
    if (std::error_code missing; exists(folder / kStateFile, missing)) return verify(folder, use);
  }
  refuse_foreign_checkpoints(path);
  if (auto latest = latest_checkpoint(path, use)) return *latest;
  throw UserError("there is no checkpoint in '{}'. Train first, or name a ckpt-STEP folder with --checkpoint_path.",
                  path.string());
}

std::vector<Checkpoint> newest_checkpoints(const Path& model_dir, int64_t count) {
  std::vector<Checkpoint> found;
  for (const int64_t step : checkpoint_steps(model_dir)) {
    if (std::ssize(found) == count) break;
    try {
      found.insert(found.begin(), verify(checkpoint_folder(model_dir, step), CheckpointUse::kTranslate));
    } catch (const DamagedCheckpoint& damage) {
      log::warning("{} It is left out.", damage.what());
    }
  }
  if (found.empty()) found.push_back(open_checkpoint(model_dir));
  return found;
}

void set_aside_checkpoints_after(const Path& model_dir, int64_t step) {
  for (const int64_t later : checkpoint_steps(model_dir)) {
    if (later <= step) break;
    const Path folder = checkpoint_folder(model_dir, later);
    Path aside = folder;
    while (exists(aside)) aside += ".damaged";
    rename_durably(folder, aside);
    log::warning("renamed '{}' to '{}'. You may delete it.", folder.string(), aside.string());
  }
}

void write_checkpoint(const Path& model_dir, int64_t step, const std::string& training_state,
                      const std::function<void(const Path&)>& write_files) {
  const Path scratch = model_dir / kScratchFolder;
  try {
    fs::remove_all(scratch);
    make_directories(scratch);
    write_files(scratch);
    seal_checkpoint(scratch, step, training_state);
    rename_durably(scratch, checkpoint_folder(model_dir, step));
  } catch (const std::runtime_error& error) {
    std::error_code ignored;
    fs::remove_all(scratch, ignored);
    if (step == 0 && dynamic_cast<const UserError*>(&error) != nullptr) throw;  // A fault of what is imported.
    throw RunError("step {} could not be saved: {} Earlier checkpoints are unharmed; mend this and run again.", step,
                   error.what());
  }
}

void seal_checkpoint(const Path& folder, int64_t step, const std::string& training_state) {
  Json state = {{"format_version", kCheckpointFormatVersion}, {"step", step}};
  for (const auto& entry : fs::directory_iterator(folder))
    state["crc32"][entry.path().filename().string()] = checksum(entry);
  write_state(folder, state, training_state);
}

void replace_training_state(const Path& folder, const std::string& training_state) {
  write_state(folder, read_state(folder), training_state);
}

void prune_checkpoints(const Path& model_dir, int64_t count, std::optional<int64_t> best_step) {
  int64_t kept = 0;
  for (const int64_t step : checkpoint_steps(model_dir)) {
    const Path folder = checkpoint_folder(model_dir, step);
    if (step == 0 && !exists(folder / kOptimizerFile)) continue;  // An imported model.
    if (is_symlink(folder) || !is_ours(folder) || ++kept <= count || step == best_step) continue;
    remove_checkpoint(model_dir, step);
  }
}

// Renamed first, so that a crash can't leave half a checkpoint under a checkpoint's name.
void remove_checkpoint(const Path& model_dir, int64_t step) {
  fs::remove_all(model_dir / kScratchFolder);
  rename_durably(checkpoint_folder(model_dir, step), model_dir / kScratchFolder);
  fs::remove_all(model_dir / kScratchFolder);
}

}  // namespace nmt
