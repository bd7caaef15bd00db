#pragma once

#include <deque>

#include "model/ensemble.h"
#include "model/transformer.h"
#include "run/configured_model.h"
#include "runtime/device.h"

namespace nmt {

// A checkpoint's weights on a device, with no gradients or optimizer.
struct TrainedModel {
  TrainedModel(const Config& config, const RunOptions& options);

  ModelDescription description;
  Checkpoint checkpoint;
  Device device;
  Transformer model;
  std::deque<Transformer> others;  // Of an ensemble. The first model's settings hold for all.
  Ensemble models{model};
};

// A SplitListener for the commands that use one.
void log_split(int64_t failed_cost, int64_t new_limit);

// A file that the user named for a command's results. It keeps what it holds until there is something to write.
class OutputFile {
 public:
  // Refuses one of `inputs`, a file that the configuration names, and a file of a model.
  OutputFile(std::string_view option, const Path& path, std::vector<Path> inputs, const Config& config,
             const Checkpoint& checkpoint);

  void write(std::string_view text);

 private:
  std::unique_ptr<File> file_;
  bool is_emptied_ = false;
};

}  // namespace nmt
