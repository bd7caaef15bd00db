#include "checkpoint/store.h"

#include <zlib.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/random.h"
#include "base/shell_quote.h"
#include "base/units.h"
#include "checkpoint/model_usage.h"
#include "checkpoint/other_trainers.h"

namespace nmt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "ckpt-";
constexpr const char* kStateFile = "state.json";
constexpr const char* kScratchFolder = ".ckpt-partial";
constexpr const char* kRemovedFolder = ".ckpt-removed";
constexpr int64_t kMaxStateBytes = 16 * kMiB;

class DamagedCheckpoint : public UserError {
 public:
  DamagedCheckpoint(const Path& folder, std::string_view reason)
      : UserError("the checkpoint '{}' is damaged: {}.", folder.string(), reason) {}
};

class PrunedCheckpoint : public UserError {
 public:
  explicit PrunedCheckpoint(const Path& folder)
      : UserError("'{}' has just been pruned by its run. Name its model_dir to take the newest.", folder.string()) {}
};

std::shared_ptr<File> hold(const Path& folder) {
  try {
    auto opened = std::make_shared<File>(folder / "", File::Mode::kRead);
    if (opened->try_lock(File::Lock::kShared) && exists(folder)) return opened;
  } catch (const UserError&) {
    if (exists(folder)) throw;
  }
  throw PrunedCheckpoint(folder);
}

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
    const bool may_be_read = extension == ".safetensors" || extension == ".json" || extension == ".yml" ||
                             extension == ".model" || entry.path().filename() == kSentenceSplitterFile ||
                             entry.path().filename() == kShortlistFile;
    if (may_be_read && !is_regular_file(entry.symlink_status()))
      throw DamagedCheckpoint(folder, entry.path().filename().string() + " is a link, or not a plain file");
  }
}

std::string name_of_frozen_file(const Path& file) { return fmt::format("frozen-{:08x}.safetensors", checksum(file)); }

// Many checkpoints may name one file, so a process checks each only once.
Path verified_frozen_file(const Path& folder, CheckpointUse use) {
  static std::set<std::pair<Path, uint64_t>> sound;
  if (exists(folder / kFrozenFile)) return folder / kFrozenFile;
  if (!exists(folder / kStorageFile)) return {};
  const std::string name = parse_json(read_file(folder / kStorageFile, kMaxSettingsBytes)).value("frozen_file", "");
  if (name.empty()) return {};
  if (!name.starts_with("frozen-") || Path(name).has_parent_path())
    throw DamagedCheckpoint(folder, "storage.json is unreadable");
  Path file = canonical(folder).parent_path() / name;
  if (use == CheckpointUse::kDescribe) return file;
  if (std::error_code missing; !is_regular_file(file, missing)) {
    throw UserError(
        "'{}' keeps its frozen weights in '{}', which is missing. Copy that file from the run's model_dir, or make a "
        "whole model there with 'export'.",
        folder.string(), file.string());
  }
  if (const std::pair key{file, file_stamp(file)}; !sound.contains(key)) {
    if (name_of_frozen_file(file) != name)
      throw UserError("'{}', which holds this run's frozen weights, fails its checksum. Restore it from a copy.",
                      file.string());
    sound.insert(key);
  }
  return file;
}

Checkpoint verify(const Path& folder, CheckpointUse use) {
  const std::shared_ptr<File> held = hold(folder);
  if (!exists(folder / kStateFile)) throw DamagedCheckpoint(folder, "state.json is missing");
  require_plain_files(folder);
  try {
    const Json state = read_state(folder);
    if (const Json& version = state.at("format_version"); version.is_number() && version > kCheckpointFormatVersion) {
      throw UserError("'{}' has format version {}, and this nmt-train reads up to {}. Update nmt-train.",
                      folder.string(), version.dump(), kCheckpointFormatVersion);
    }
    if (fails_checksum(state)) throw DamagedCheckpoint(folder, "state.json fails its checksum");
    uint64_t fingerprint = 0;
    for (const auto& [name, expected] : state.at("crc32").items()) {
      if (name != kOptimizerFile) fingerprint = hash_bytes(name + expected.dump(), fingerprint);
      if (name == kOptimizerFile && use != CheckpointUse::kTrain) continue;
      if (name.ends_with(".safetensors") && use == CheckpointUse::kDescribe) continue;
      std::error_code missing;
      if (Path(name).has_parent_path() || !is_regular_file(symlink_status(folder / name, missing)))
        throw DamagedCheckpoint(folder, name + " is missing");
      if (expected != checksum(folder / name)) throw DamagedCheckpoint(folder, name + " fails its checksum");
    }
    if (!state.at("step").is_number_unsigned()) throw DamagedCheckpoint(folder, "state.json has no step");
    return {folder,
            state.at("step"),
            state.at("training").dump(),
            state.at("crc32").contains(kOptimizerFile),
            fmt::format("{:016x}", fingerprint),
            verified_frozen_file(folder, use),
            {},
            {},
            held};
  } catch (const Json::exception&) {
    throw DamagedCheckpoint(folder, "state.json is unreadable");
  }
}

void write_state(const Path& folder, Json state, const std::string& training_state) {
  state["training"] = Json::parse(training_state);
  replace_file(folder / kStateFile, dump_with_checksum(state));
}

// Renamed first, so that a crash can't leave half a checkpoint under a checkpoint's name.
void remove_if_only_ours(const Path& folder) {
  const Json state = read_state(folder);
  if (is_symlink(folder) || !state.contains("format_version") || !state.contains("crc32")) return;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (name != kStateFile && !name.starts_with('.') && !state["crc32"].contains(name)) {
      log::note_once(fmt::format("'{}' is kept, since it holds '{}'.", folder.string(), name));
      return;
    }
  }
  File opened(folder, File::Mode::kRead);
  if (!opened.try_lock()) return;
  const Path aside = folder.parent_path() / kRemovedFolder;
  fs::remove_all(aside);
  rename_durably(folder, aside);
  fs::remove_all(aside);
}

std::optional<Checkpoint> latest_listed(const Path& model_dir, CheckpointUse use) {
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

std::string kind_of_model_folder(const Path& folder) {
  std::error_code missing;
  if (exists(folder / kExportManifestFile, missing) || exists(folder / "model.bin", missing)) return "an export";
  if (is_hugging_face_folder(folder)) return "a Hugging Face model";
  return exists(folder / kStateFile, missing) && exists(folder / kModelConfigFile, missing) ? "a checkpoint" : "";
}

void require_no_checkpoints(const Path& output_dir) {
  refuse_foreign_checkpoints(output_dir);
  if (!checkpoint_steps(output_dir).empty() || !kind_of_model_folder(output_dir).empty())
    throw UserError("'{}' already holds a model. Choose a new --output_dir.", output_dir.string());
}

std::optional<Checkpoint> latest_checkpoint(const Path& model_dir, CheckpointUse use) {
  constexpr int kMostAttempts = 100;
  for (int attempt = 1;; ++attempt) {
    try {
      return latest_listed(model_dir, use);
    } catch (const PrunedCheckpoint&) {  // Then there is a newer one.
      if (attempt == kMostAttempts) throw;
    }
  }
}

Checkpoint open_checkpoint(const Path& path, CheckpointUse use) {
  for (const Path& folder : {path, path / kExportedCheckpointFolder}) {
    if (std::error_code missing; exists(folder / kStateFile, missing)) return verify(folder, use);
  }
  if (is_hugging_face_folder(path) || is_adapter_folder(path)) {
    throw UserError(
        "'{}' is a Hugging Face model. Import it first:\nnmt-train import --input_dir {} --output_dir imported",
        path.string(), shell_quote(path.string()));
  }
  const Path of_opennmt_tf = find_opennmt_tf_checkpoint(path);
  refuse_foreign_checkpoints(of_opennmt_tf.empty() ? path : of_opennmt_tf.parent_path());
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
    } catch (const PrunedCheckpoint&) {  // NOLINT(bugprone-empty-catch)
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
                      const std::function<void(const Path&)>& write_files, bool replaces) {
  const Path scratch = model_dir / kScratchFolder;
  try {
    fs::remove_all(scratch);
    make_directories(scratch);
    write_files(scratch);
    seal_checkpoint(scratch, step, training_state);
    if (replaces && exists(checkpoint_folder(model_dir, step))) remove_if_only_ours(checkpoint_folder(model_dir, step));
    rename_durably(scratch, checkpoint_folder(model_dir, step));
  } catch (const std::runtime_error& error) {
    std::error_code ignored;
    fs::remove_all(scratch, ignored);
    if (step == 0 && dynamic_cast<const UserError*>(&error) != nullptr) throw;  // A fault of what is imported.
    throw RunError("step {} could not be saved: {} Earlier checkpoints are unharmed; mend this and run again.", step,
                   error.what());
  }
}

std::string write_frozen_file(const Path& model_dir, const std::function<void(const Path&)>& write) {
  const Path scratch = model_dir / ".frozen-partial";
  try {
    write(scratch);
    std::string name = name_of_frozen_file(scratch);
    rename_durably(scratch, model_dir / name);
    return name;
  } catch (const std::runtime_error&) {
    std::error_code ignored;
    fs::remove(scratch, ignored);
    throw;
  }
}

void write_storage_file(const Path& folder, const std::string& frozen_name) {
  write_file(folder / kStorageFile, Json{{"frozen_file", frozen_name}}.dump(2) + "\n");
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

void replace_checkpoint_file(const Path& folder, const std::string& name, const std::function<void()>& write) {
  Json state = read_state(folder);
  state.at("crc32").erase(name);
  replace_file(folder / kStateFile, dump_with_checksum(state));
  write();
  state["crc32"][name] = checksum(folder / name);
  replace_file(folder / kStateFile, dump_with_checksum(state));
}

void prune_checkpoints(const Path& model_dir, int64_t count, const std::set<int64_t>& spared,
                       const std::set<int64_t>& stops) {
  bool is_newest = true;
  int64_t kept = 0;
  for (const int64_t step : checkpoint_steps(model_dir)) {
    const Path folder = checkpoint_folder(model_dir, step);
    const bool is_imported = step == 0 && !exists(folder / kOptimizerFile);
    if (is_imported || is_symlink(folder) || !exists(folder / kModelConfigFile)) continue;
    const bool stays = stops.contains(step) ? is_newest : ++kept <= count;
    if (!stays && !spared.contains(step)) remove_if_only_ours(folder);
    is_newest = false;
  }
}

}  // namespace nmt
