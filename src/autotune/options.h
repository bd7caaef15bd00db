#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "batch/batch.h"
#include "optim/offload.h"

namespace nmt {

// Of a micro-batch.
constexpr int64_t kTokensWorthRunning = 512;
constexpr int64_t kTokensToRunWellOnGpu = 2048;

enum class AutotuneMode : uint8_t { kLargest, kFastest };

struct AutotuneConfig {
  AutotuneMode mode = AutotuneMode::kLargest;
  int64_t min = 1;
  std::optional<int64_t> max;
  double precision = 0.02;
  int64_t updates = 1;
  double scale = 0.95;
  double timeout_seconds = 900;
  std::optional<int64_t> scale_lr;
};

enum class Recompute : uint8_t { kFalse, kTrue, kAuto };

struct Stage {
  Period start;
  std::vector<std::string> freeze_layers;
};

// What decides the size of an update, and of its micro-batches.
struct BatchingConfig {
  BatchLimit batch;                  // A size of 0 asks for the search.
  std::optional<BatchLimit> update;  // Absent: the searched size is the update size.
  AutotuneConfig autotune;
  Recompute recompute = Recompute::kAuto;
  std::optional<Offload> offload;      // Absent: auto.
  std::vector<Stage> stages{Stage{}};  // In order; the first starts at 0.

  std::vector<std::vector<std::string>> frozen_by_stage() const {
    std::vector<std::vector<std::string>> all;
    all.reserve(stages.size());
    for (const Stage& stage : stages) all.push_back(stage.freeze_layers);
    return all;
  }
};

}  // namespace nmt
