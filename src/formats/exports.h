#pragma once

#include "formats/checkpoint_store.h"
#include "text/text_codec.h"

// A checkpoint as a folder to deploy. docs/deployment.md describes each format.
namespace nmt {

// Refuses a format that this model can't have.
void check_export(ExportFormat format, const DataConfig& data, const TextCodec& codec);

// `output_dir` must be new, empty, or an earlier export with nothing added, which is then replaced.
void export_checkpoint(const Checkpoint& checkpoint, ExportFormat format, const DataConfig& data,
                       const Path& output_dir);

bool is_whole_export(const Path& folder);

// Keeps the newest `count` of the exports in `folder` that are named by their steps.
void prune_exports(const Path& folder, int64_t count);

}  // namespace nmt
