#pragma once

#include "checkpoint/model_description.h"
#include "config/config.h"

// Which model a command works on, resolved from files before any tensor exists.
namespace nmt {

// --checkpoint_path, or else model_dir.
const Path& trained_model_path(const Config& config, const RunOptions& options);

// The checkpoint that `path` names, or else its best or, if asked, its latest. It may be one of OpenNMT-tf's.
Checkpoint open_model(const Path& path, const Config& config, bool wants_latest);

// That of trained_model_path().
Checkpoint open_trained_model(const Config& config, const RunOptions& options);
ModelDescription describe_trained_model(const Config& config, const RunOptions& options);

// The configuration, with the prefixes for its languages and the precisions that that checkpoint allows.
Config load_config_to_train(const ConfigSources& sources, RunOptions& options);  // It sets their seed and checkpoint.

// The same, and with the checkpoint's way of scoring where it has none of its own.
Config load_config_of_model(const ConfigSources& sources, const RunOptions& options);

// For a published model that nothing else tells its languages. They come from these files, as in training.
void tell_languages_of(const ParallelFiles& files, const RunOptions& options, Config& config);

// The configuration's over the model's. A validation set has its own `prefixes`.
TranslateOptions options_to_translate(const Config& config, const ModelUsage& usage,
                                      const Prefixes* prefixes = nullptr);

const Path& require_model_dir(const Config& config);

// With the checkpoint's own adapters, whatever model.lora says.
ModelDescription describe_checkpoint(const Config& config, const Checkpoint& checkpoint);

// May learn subwords into model_dir.
ModelDescription describe_new_model(const Config& config);

}  // namespace nmt
