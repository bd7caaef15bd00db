#pragma once

#include <memory>
#include <optional>

#include "data/corpus.h"
#include "formats/checkpoint_store.h"
#include "text/text_codec.h"

// Everything that is settled from files, before any tensor exists.
namespace nmt {

// A model's shape and tokenizer: those of its checkpoint if it has one, and the configured ones otherwise.
struct ModelDescription {
  std::optional<Checkpoint> checkpoint;
  ModelConfig config;
  TextCodec codec;
};

// For `eval` and `infer`: from --checkpoint_path, or the latest checkpoint.
ModelDescription describe_trained_model(const Config& config, const RunOptions& options);

struct TrainingInputs {
  std::unique_ptr<File> lock;  // Keeps a second trainer out of model_dir.
  ModelDescription model;
  Corpus corpus;
};

TrainingInputs prepare_training(const Config& config, const RunOptions& options, int threads);

}  // namespace nmt
