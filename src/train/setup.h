#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "base/stopwatch.h"
#include "checkpoint/model_usage.h"
#include "checkpoint/store.h"
#include "data/corpus.h"
#include "data/validation_set.h"
#include "distributed/tensor_exchange.h"
#include "optim/trainable_model.h"
#include "run/configured_model.h"
#include "runtime/device.h"
#include "text/pipeline.h"

// Everything that is settled from files, before any tensor exists.
namespace nmt {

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

// Takes no tensor memory yet.
inline TrainableModel make_trainable(const Device& device, const ModelDescription& model, const Config& config,
                                     at::ScalarType type) {
  return {device,
          model.spec,
          model.vocabulary(),
          config.params.optimizer,
          {.smoothing = config.params.label_smoothing,
           .consistency = config.params.consistency_weight,
           .may_sample = config.params.sampled_softmax > 0},
          type,
          config.batching.frozen_by_stage()};
}

// Tells tests where a run is. The phases are "search", "forward", "backward", "optimizer", "save" and "evaluation".
using PhaseObserver = std::function<void(int64_t step, std::string_view phase)>;

// What one start of `train` is given. None of it changes while it trains.
struct TrainingSetup {
  const Config& config;
  const RunOptions& options;
  const Device& device;
  const TrainingInputs& inputs;
  const ProcessGroup& workers;
  TensorExchange* exchange = nullptr;         // Null for a worker on its own.
  std::span<const ValidationSet> validation;  // Empty for a run without evaluation.
  Stopwatch since_start;                      // Counts towards `max_time`.
  PhaseObserver observer;

  void enter_phase(int64_t step, std::string_view phase) const {
    workers.set_activity(phase == "save" ? "while saving. Check the disk."
                                         : "while computing. Check its device and disks.");
    if (observer) observer(step, phase);
  }
};

}  // namespace nmt
