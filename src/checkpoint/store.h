#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"

// The ckpt-STEP folders of a model directory: writing them safely, checking, finding and pruning them.
// docs/files.md describes the format.
namespace nmt {

constexpr int kCheckpointFormatVersion = 3;
constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kOptimizerFile = "optimizer.safetensors";
constexpr const char* kModelConfigFile = "model.yml";

// Only with a moving average, which translation then uses.
constexpr const char* kAverageFile = "average.safetensors";

// Only where some tensors are not plain float32. It may name a file of model_dir, with the weights that never change.
constexpr const char* kStorageFile = "storage.json";

// Those weights, in a checkpoint that must stand alone.
constexpr const char* kFrozenFile = "frozen.safetensors";

// Where an export keeps its trainable weights.
constexpr const char* kExportedCheckpointFolder = "checkpoint";

// Lists the export's files, so that they can be told from the user's.
constexpr const char* kExportManifestFile = "export.json";
constexpr const char* kExportScratch = ".export-partial";

inline bool is_whole_export(const Path& folder) {
  return exists(folder / kExportManifestFile) && !exists(folder / kExportScratch);
}

// One whose files match their checksums.
struct Checkpoint {
  Path folder;
  int64_t step = 0;
  std::string training_state;  // JSON.
  bool can_resume = true;      // Averages and exports hold no optimizer and no data position.
  std::string fingerprint;     // Of all that it translates with.

  Path frozen_file;  // Empty if it has none.

  // `folder` may be a converted copy of another trainer's checkpoint, which lasts as long as this.
  Path original;
  std::shared_ptr<ScratchFolder> scratch;
  std::string name() const { return (original.empty() ? folder : original).string(); }

  // Keeps a running training from pruning it, until release() or the end of its last copy.
  std::shared_ptr<File> hold;
  void release() const {
    if (hold) hold->unlock();
  }
};

// Translating doesn't need the optimizer's file, so it may be missing then. Describing needs no tensors.
enum class CheckpointUse : uint8_t { kDescribe, kTranslate, kTrain };

Path checkpoint_folder(const Path& model_dir, int64_t step);

// The newest first, sound or not.
std::vector<int64_t> checkpoint_steps(const Path& model_dir);

// Refuses a folder that another trainer has saved into.
void refuse_foreign_checkpoints(const Path& model_dir);
// "a checkpoint", "an export" or "a Hugging Face model" for a folder that is one, and otherwise empty.
std::string kind_of_model_folder(const Path& folder);

// For a folder that is to become a model_dir.
void require_no_checkpoints(const Path& output_dir);

// The newest sound one. Damaged ones are named and skipped; if there are only damaged ones, that is an error.
std::optional<Checkpoint> latest_checkpoint(const Path& model_dir, CheckpointUse use);

// `path` is a checkpoint, an export, or a model directory.
Checkpoint open_checkpoint(const Path& path, CheckpointUse use = CheckpointUse::kTranslate);

// The newest `count` sound ones of a model directory, oldest first. There must be one.
std::vector<Checkpoint> newest_checkpoints(const Path& model_dir, int64_t count);

// Renames the checkpoints after `step`, which latest_checkpoint() skipped, so that a resumed run can write its own.
void set_aside_checkpoints_after(const Path& model_dir, int64_t step);

// `write_files` fills a temporary folder, which gets its final name only once all of it is on disk. With
// `replaces`, a checkpoint of that step is removed just before.
void write_checkpoint(const Path& model_dir, int64_t step, const std::string& training_state,
                      const std::function<void(const Path&)>& write_files, bool replaces = false);

// `write` fills a new file of frozen weights, which is then named for its checksum. Returns that name.
std::string write_frozen_file(const Path& model_dir, const std::function<void(const Path&)>& write);

// `frozen_name` may be empty.
void write_storage_file(const Path& folder, const std::string& frozen_name);

// Makes a checkpoint of the files in `folder`, by adding state.json.
void seal_checkpoint(const Path& folder, int64_t step, const std::string& training_state);

void replace_training_state(const Path& folder, const std::string& training_state);

// `write` replaces that file in one step. The checkpoint is sound at every moment, since it goes without that file's
// checksum meanwhile.
void replace_checkpoint_file(const Path& folder, const std::string& name, const std::function<void()>& write);

// Keeps the newest `count`, and the `spared` ones besides. Those at `stops` don't count, and go once there is a newer
// one. One that is being read, or that someone has put a file into, stays.
void prune_checkpoints(const Path& model_dir, int64_t count, const std::set<int64_t>& spared = {},
                       const std::set<int64_t>& stops = {});

}  // namespace nmt
