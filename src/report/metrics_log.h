#pragma once

#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/event.h"
#include "base/files.h"
#include "run/model_dir.h"

namespace nmt {

// Only worker 0 touches the file. The others hold their events, marked with `worker`, until it takes them.
class MetricsLog {
 public:
  explicit MetricsLog(Folder model_dir, int worker = 0) : model_dir_(std::move(model_dir)), worker_(worker) {}

  // Removes what a resumed run will write again: torn lines, events after `step`, and those of its own in `redone`.
  void rewind(int64_t step, const std::set<std::string>& redone) const;

  // So that a checkpoint can't outlast the events before it in a power cut.
  void sync() const;

  // A failure is a warning: a log is not worth the run.
  void write(const Event& event);
  void write_on_rank_zero(const Event& event);  // For one that all workers have.

  std::vector<std::string> take_held() { return std::exchange(held_, {}); }
  void write_relayed(const std::string& line);

 private:
  Path path() const { return model_dir_.path() / kMetricsFile; }

  Folder model_dir_;
  int worker_;
  std::vector<std::string> held_;
  bool has_warned_ = false;
};

}  // namespace nmt
