#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "scoring/options.h"

namespace nmt {

struct SampleTranslation {
  std::string source;
  std::string translation;
  std::string reference;
};

// Draws model_dir/metrics.jsonl as model_dir/report.html. It reads each event once and keeps a bounded number of them,
// so that a refresh costs the same all through a run.
class RunReport {
 public:
  RunReport(Folder model_dir, const ScoringConfig& scoring) : model_dir_(std::move(model_dir)), scoring_(scoring) {}

  // `summary` is its first paragraph. A failure is a warning.
  void refresh(const std::string& summary, const std::vector<SampleTranslation>& samples);

 private:
  struct Events {
    int64_t count = 0;
    std::deque<Json> latest;
    std::vector<Json> spread;  // Every `stride`th, and the last.
    int64_t stride = 1;

    void add(const Json& event);
  };

  void read_new_events();
  std::string charts();
  std::string table(std::string title, const std::string& kind,
                    const std::vector<std::pair<std::string, std::string>>& columns);
  std::string tables();

  Folder model_dir_;
  ScoringConfig scoring_;
  int64_t bytes_read_ = 0;
  std::map<std::string, Events> by_kind_;
  std::map<std::string, Events> evaluations_;  // By set.
};

}  // namespace nmt
