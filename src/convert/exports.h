#pragma once

#include "checkpoint/model_usage.h"
#include "checkpoint/store.h"
#include "data/options.h"
#include "spec/export_format.h"
#include "spec/model_spec.h"
#include "spec/translate_options.h"
#include "text/pipeline.h"

// A checkpoint as a folder to deploy. docs/deployment.md describes each format.
namespace nmt {

// Refuses a format that this model can't have.
void check_export(ExportFormat format, const DataConfig& data, const ModelSpec& model, const TextPipeline& pipeline,
                  const ModelUsage& usage);

// `output_dir` must be new, empty, or an earlier export with nothing added, which is then replaced.
// `splitter_package` is an Argos package, packed or not, whose sentence splitter is to go into the new one.
void export_checkpoint(const Checkpoint& checkpoint, ExportFormat format, const DataConfig& data,
                       const OptionValues& given, const Path& output_dir, const Path& splitter_package = {});

// Of a whole export. One that doesn't say where it came from is trusted.
bool is_export_of(const Path& folder, const Checkpoint& checkpoint);

// Keeps the newest `count` of the exports in `folder` that are named by their steps, and the `spared` ones besides.
void prune_exports(const Path& folder, int64_t count, const std::set<int64_t>& spared);

}  // namespace nmt
