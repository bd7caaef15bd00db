#pragma once

#include "checkpoint/store.h"
#include "config/config.h"

// A model that OpenNMT-tf has trained. Its checkpoint holds only numbers, so the configuration supplies its shape, its
// vocabularies and its tokenizers. Nothing is ever written into its folder.
namespace nmt {

// With the model_description.py beside the checkpoint that the command names, unless it has --model or --model_type.
Config load_config_with_description(const ConfigSources& sources, const RunOptions& options);

// As a checkpoint of ours in `scratch`, by default a temporary folder, which goes with its last copy. Only one to
// train on has the step and the moments.
Checkpoint open_opennmt_tf(const Path& prefix, const Config& config, CheckpointUse use, const Path& scratch = {});

// With the step and the moments, if it has any.
Checkpoint open_all_of_opennmt_tf(const Path& prefix, const Config& config);

// Writes output_dir/ckpt-0.
void import_opennmt_tf(const Path& prefix, const Config& config, const Path& output_dir);

// Throws if model_dir is OpenNMT-tf's, with the command that goes on in a new folder.
void refuse_training_in_opennmt_tf(const Config& config, const RunOptions& options);

}  // namespace nmt
