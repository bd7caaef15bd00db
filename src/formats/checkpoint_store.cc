#include "formats/checkpoint_store.h"

#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"

namespace nmt {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view kPrefix = "ckpt-";
constexpr const char* kStateFile = "state.json";
constexpr const char* kScratchFolder = ".ckpt-partial";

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

Checkpoint verify(const Path& folder, CheckpointUse use) {
  if (!exists(folder / kStateFile)) throw DamagedCheckpoint(folder, "state.json is missing");
  try {
    const Json state = Json::parse(read_file(folder / kStateFile));
    if (const int version = state.at("format_version"); version > kCheckpointFormatVersion) {
      throw UserError("'{}' has format version {}, and this nmt-train reads up to {}. Update nmt-train.",
                      folder.string(), version, kCheckpointFormatVersion);
    }
    for (const auto& [name, expected] : state.at("crc32").items()) {
      if (name == kOptimizerFile && use == CheckpointUse::kTranslate) continue;
      if (Path(name).has_parent_path() || !is_regular_file(folder / name))
        throw DamagedCheckpoint(folder, name + " is missing");
      if (checksum(folder / name) != expected.get<uint32_t>())
        throw DamagedCheckpoint(folder, name + " fails its checksum");
    }
    return {folder, state.at("step"), state.at("training").dump()};
  } catch (const Json::exception&) {
    throw DamagedCheckpoint(folder, "state.json is unreadable");
  }
}

void write_state(const Path& folder, Json state, const std::string& training_state) {
  state["training"] = Json::parse(training_state);
  replace_file(folder / kStateFile, state.dump(1) + "\n");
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
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(model_dir, missing)) {
    if (entry.path().extension() != ".index" || !entry.path().filename().string().starts_with(kPrefix)) continue;
    throw UserError("'{}' holds TensorFlow checkpoints, which nmt-train can't read. Choose another model_dir.",
                    model_dir.string());
  }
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

Checkpoint open_checkpoint(const Path& path) {
  if (exists(path / kStateFile)) return verify(path, CheckpointUse::kTranslate);
  refuse_foreign_checkpoints(path);
  if (auto latest = latest_checkpoint(path, CheckpointUse::kTranslate)) return *latest;
  throw UserError("there is no checkpoint in '{}'. Train first, or name a ckpt-STEP folder with --checkpoint_path.",
                  path.string());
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
    Json state = {{"format_version", kCheckpointFormatVersion}, {"step", step}};
    for (const auto& entry : fs::directory_iterator(scratch))
      state["crc32"][entry.path().filename().string()] = checksum(entry);
    write_state(scratch, state, training_state);
    rename_durably(scratch, checkpoint_folder(model_dir, step));
  } catch (const std::runtime_error& error) {
    std::error_code ignored;
    fs::remove_all(scratch, ignored);
    throw RunError("step {} could not be saved: {} Earlier checkpoints are unharmed; mend this and run again.", step,
                   error.what());
  }
}

void replace_training_state(const Path& folder, const std::string& training_state) {
  write_state(folder, Json::parse(read_file(folder / kStateFile)), training_state);
}

void prune_checkpoints(const Path& model_dir, int64_t count, std::optional<int64_t> best_step) {
  int64_t kept = 0;
  for (const int64_t step : checkpoint_steps(model_dir)) {
    const Path folder = checkpoint_folder(model_dir, step);
    if (!exists(folder / kStateFile) || ++kept <= count || step == best_step) continue;
    // Renamed first, so that a crash can't leave half a checkpoint under a checkpoint's name.
    fs::remove_all(model_dir / kScratchFolder);
    rename_durably(folder, model_dir / kScratchFolder);
    fs::remove_all(model_dir / kScratchFolder);
  }
}

}  // namespace nmt
