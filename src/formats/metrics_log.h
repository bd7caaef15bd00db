#pragma once

#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/files.h"

namespace nmt {

// One line of metrics.jsonl.
struct Event {
  using Field = std::pair<std::string, std::variant<bool, int64_t, double, std::string>>;

  std::string name;
  std::vector<Field> fields;

  std::string to_json() const;
};

class MetricsLog {
 public:
  explicit MetricsLog(const Path& model_dir) : path_(model_dir / "metrics.jsonl") {}

  // Removes what a resumed run will write again: torn lines, events after `step`, and those of its own in `redone`.
  void rewind(int64_t step, const std::set<std::string>& redone) const;

  // So that a checkpoint can't outlast the events before it in a power cut.
  void sync() const;

  // A failure is a warning: a log is not worth the run.
  void write(const Event& event);

 private:
  Path path_;
  bool has_warned_ = false;
};

}  // namespace nmt
