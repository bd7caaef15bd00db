#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "io/parallel_files.h"
#include "report/outcome.h"
#include "report/review.h"

namespace nmt {

// Bytes on the device, at the highest peak since training last started. `optimizer` includes the moving average.
struct MemoryUse {
  int64_t weights = 0;
  int64_t gradients = 0;
  int64_t optimizer = 0;
  int64_t offloaded = 0;  // In RAM.
  int64_t peak = 0;
  int64_t limit = 0;
};

// Draws model_dir/metrics.jsonl as model_dir/report.html. It reads each event once and keeps a bounded number of them,
// so that a refresh costs the same all through a run.
class RunReport {
 public:
  RunReport(Folder model_dir, const EvalConfig& eval, const std::vector<ParallelFiles>& corpora = {});

  // `reviews` starts with that of the main set. A failure is a warning.
  void refresh(const Outcome& outcome, const std::vector<Review>& reviews, const MemoryUse& memory);

 private:
  using Columns = std::vector<std::pair<std::string, std::string>>;  // Headings, and the fields of events.

  struct Events {
    int64_t count = 0;
    std::deque<Json> latest;
    std::vector<Json> spread;  // Every `stride`th, and the last.
    int64_t stride = 1;

    void add(const Json& event);
  };

  void read_new_events();
  std::string scores(int64_t best_step);
  std::string translations(const Review& review, bool names_set) const;
  std::string charts();
  std::string latest(std::string title, const std::string& kind, const Columns& columns);
  std::string details();
  Columns score_columns() const;

  Folder model_dir_;
  ScoringConfig scoring_;
  std::vector<std::string> scorers_;  // All that an event may hold, since an earlier start may have had others.
  std::string cleaning_;              // A part of the page.
  int64_t bytes_read_ = 0;
  std::map<std::string, Events> by_kind_;
  std::map<std::string, Events> evaluations_;  // By set.
};

}  // namespace nmt
