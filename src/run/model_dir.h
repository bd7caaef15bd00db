#pragma once

#include <memory>
#include <span>

#include "base/files.h"

// What may be written where. No command replaces one of its inputs or a file of a model; and apart from an output that
// the user named, it replaces nothing that it didn't write.
namespace nmt {

constexpr const char* kLockFile = ".lock";
constexpr const char* kMetricsFile = "metrics.jsonl";

// For a file that `option` names. "-" is standard output, which may have been sent to a file too.
void refuse_overwriting(std::string_view option, const Path& output, std::span<const Path> inputs);

// Refuses a folder that is a model, or in which a new run would replace what someone else wrote.
void require_folder_for_training(const Path& model_dir);

// Keeps a second trainer out. It also shows, now rather than at the first save, that the folder can be written.
std::unique_ptr<File> lock_model_dir(const Path& model_dir);

// Moves `path`, which lies under `folder`, to the same place under folder/earlier.
void set_aside(const Path& folder, const Path& path);

// Does so with the exports, averages and predictions of steps after `step`. A run that starts there didn't make them.
void set_aside_results_after(const Path& model_dir, int64_t step);

}  // namespace nmt
