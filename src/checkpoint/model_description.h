#pragma once

#include "checkpoint/model_usage.h"
#include "checkpoint/saved_weights.h"
#include "text/pipeline_files.h"

namespace nmt {

// All of a model but its weights. A new one has no checkpoint.
struct ModelDescription {
  std::optional<Checkpoint> checkpoint;
  ModelSpec spec;
  TextPipeline pipeline;
  ModelUsage usage;  // In training, as this run's checkpoints will have it.

  VocabularySizes vocabulary() const { return pipeline.vocabulary(); }
  // One of the marks for hints and matches.
  bool has_learnt(const std::string& mark) const {
    return std::ranges::count(pipeline.protected_tokens, mark) > 0 && !usage.untrained_tokens.contains(mark);
  }
};

inline ModelDescription describe_model(const Checkpoint& checkpoint) {
  return {checkpoint, read_model_spec(checkpoint), read_pipeline(checkpoint.folder), read_usage(checkpoint.folder)};
}

inline void write_description(const ModelSpec& spec, const TextPipeline& pipeline, const ModelUsage& usage,
                              const Path& folder) {
  write_file(folder / kModelConfigFile, model_to_yaml(spec));
  write_pipeline(pipeline, folder);
  write_usage(usage, folder);
}

}  // namespace nmt
