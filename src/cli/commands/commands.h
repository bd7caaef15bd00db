#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "config/config.h"
#include "init/retraining.h"

// The run types, one file each. This header is free of LibTorch.
namespace nmt {

Command init_command();
Command clean_command();
Command train_command();
Command retrain_command();
Command autotune_command();
Command eval_command();
Command infer_command();
Command serve_command();
Command score_command();
Command export_command();
Command average_checkpoints_command();
Command import_command();
Command update_vocab_command();
Command build_vocab_command();
Command compare_command();
Command bleu_command();
Command doctor_command();

// In the order of --help.
inline std::vector<Command> all_commands() {
  return {init_command(),
          clean_command(),
          train_command(),
          retrain_command(),
          autotune_command(),
          eval_command(),
          infer_command(),
          serve_command(),
          score_command(),
          export_command(),
          average_checkpoints_command(),
          import_command(),
          update_vocab_command(),
          build_vocab_command(),
          compare_command(),
          bleu_command(),
          doctor_command()};
}

// Writes to standard output, and returns the status of success.
inline int print(const std::string& text) {
  File("-", File::Mode::kWrite).write(text);
  return 0;
}

// For planning for a GPU that may not be this machine's: --memory, and the capability that decides `precision: auto`.
constexpr int64_t kGpuReserve = kGiB;  // CUDA's context and libraries, and a desktop.
constexpr int64_t kSmallestGpu = 2 * kGiB;

class Device;

// --memory and --host_memory.
struct PlannedMemory {
  std::optional<int64_t> device;
  std::optional<int64_t> host;

  bool is_gpu(const DeviceRequest& request) const { return device > kSmallestGpu && request.name != "cpu"; }
  // A plan for another machine needs no GPU here.
  DeviceRequest device_to_open(const DeviceRequest& request) const {
    return device ? DeviceRequest{"cpu", request.threads} : request;
  }
  int64_t host_limit(const Device& here, bool is_for_gpu) const;  // For offloaded tensors.
};

PlannedMemory read_memory_options(const Arguments& given);
int planned_capability();

// What follows is the work of some of them, which other commands and the tests call.

// Returns the file of the configuration.
Path run_init(const Arguments& given, const std::optional<Retraining>& retraining = {});

// Returns the exit status: 0, or 128 + N after saving on signal N. A worker of a job also returns that of an error,
// once it has been logged.
int run_train(const Config& config, const RunOptions& options, bool with_eval,
              const std::function<void(int64_t step, std::string_view phase)>& observer = {});

// These three return their event, as a line of JSON.
std::string run_autotune(const Config& config, const RunOptions& options);
std::string run_autotune_prediction(const Config& config, const RunOptions& options, PlannedMemory planned = {});
std::string run_eval(const Config& config, const RunOptions& options);  // One for each set.

// Such as "LibTorch 2.10.0, CUDA 13.0".
std::string describe_libraries();

// "-" is standard input or output. infer returns the exit status.
int run_infer(const Config& config, const RunOptions& options, const Path& features_file, const Path& predictions_file,
              bool log_time = false);
void run_score(const Config& config, const RunOptions& options, const ParallelFiles& files, const Path& output_file);

}  // namespace nmt
