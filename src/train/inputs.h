#pragma once

#include <memory>
#include <optional>

#include "data/corpus.h"
#include "formats/checkpoint_store.h"
#include "formats/model_usage.h"
#include "text/text_codec.h"

// Everything that is settled from files, before any tensor exists.
namespace nmt {

// A model's shape and tokenizer: those of its checkpoint if it has one, and the configured ones otherwise.
struct ModelDescription {
  std::optional<Checkpoint> checkpoint;
  ModelConfig config;
  TextCodec codec;
  ModelUsage usage;  // In training, as this run's checkpoints will have it.
};

// --checkpoint_path, or else model_dir.
const Path& trained_model_path(const Config& config, const RunOptions& options);

// Of the checkpoint that that path names, or of its latest.
ModelDescription describe_trained_model(const Config& config, const RunOptions& options);

// That checkpoint's own settings, for ConfigSources::defaults. Empty if it has none, or can't be opened.
std::string defaults_of_model(const Path& path, bool has_config_file);

// What a start makes of `ModelDescription::checkpoint`.
enum class Start : uint8_t {
  kFresh,     // There is none.
  kResume,    // It is model_dir's latest.
  kFineTune,  // Only its weights are taken.
  kContinue,  // It is resumed, into another model_dir.
};

struct TrainingInputs {
  std::unique_ptr<File> lock;  // Keeps a second trainer out of model_dir.
  Folder model_dir;            // Whatever is written later goes here, not to the configured name.
  ModelDescription model;
  Corpus corpus;
  Start start = Start::kFresh;
  std::string origin;  // See TrainState.

  // Null unless a run goes on.
  const Checkpoint* resumed_checkpoint() const {
    return model.checkpoint && start != Start::kFineTune ? &*model.checkpoint : nullptr;
  }
};

TrainingInputs prepare_training(const Config& config, const RunOptions& options, int threads,
                                std::span<const ValidationSet> validation = {});

// For the other workers, once the first has called that. Writes nothing. `checkpoint` may be empty.
TrainingInputs read_prepared_training(const Config& config, Start start, const Path& checkpoint);

}  // namespace nmt
