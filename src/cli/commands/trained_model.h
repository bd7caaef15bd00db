#pragma once

#include "cli/command.h"
#include "run/configured_model.h"
#include "translate/loaded_model.h"

namespace nmt {

// The model that a command names, loaded as its configuration asks.
struct TrainedModel {
  TrainedModel(const Config& config, const RunOptions& options);

  Checkpoint checkpoint;  // Of an ensemble, the first.
  uint64_t stamp;         // Changes with any file of any member.
  Device device;
  LoadedModel model;

  const ModelUsage& usage() const { return model.description().usage; }
  // infer's, which by default grows with a GPU's memory.
  BatchLimit batch_for(const InferConfig& config, const TranslateOptions& options) const;

 private:
  TrainedModel(const Config& config, const RunOptions& options, const std::vector<ModelDescription>& members);
};

// With --glossary and --translation_memory in place of their keys.
Config load_config_to_translate(const Arguments& given);

// A SplitListener for the commands that use one.
void log_split(int64_t failed_cost, int64_t new_limit);

}  // namespace nmt
