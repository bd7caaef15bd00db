#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "init/machine.h"
#include "train/phase_observer.h"

// The run types that need a model, as plain functions. This header is free of LibTorch.
namespace nmt {

// Returns the exit status: 0, or 128 + N after saving on signal N. A worker of a job also returns that of an error,
// once it has been logged.
int run_train(const Config& config, const RunOptions& options, bool with_eval, const PhaseObserver& observer = {});

// These three return their event, as a line of JSON.
std::string run_autotune(const Config& config, const RunOptions& options);
std::string run_autotune_prediction(const Config& config, const RunOptions& options, std::optional<int64_t> memory);
std::string run_eval(const Config& config, const RunOptions& options);  // One for each set.

// A table of every checkpoint, and of their average, on the main set.
std::string run_eval_of_all(const Config& config, const RunOptions& options);

struct Diagnosis {
  std::string text;
  bool healthy = true;  // No self-test failed.
};

Diagnosis run_doctor(const RunOptions& options);

// Such as "LibTorch 2.10.0, CUDA 13.0".
std::string describe_libraries();

Machine describe_machine(const RunOptions& options);

// "-" is standard input or output.
void run_infer(const Config& config, const RunOptions& options, const Path& features_file, const Path& predictions_file,
               bool log_time = false);
void run_score(const Config& config, const RunOptions& options, const ParallelFiles& files, const Path& output_file);

}  // namespace nmt
