#pragma once

#include <map>
#include <span>

#include "base/json.h"

// Several runs side by side, from the files in their model directories.
namespace nmt {

struct RunSummary {
  std::string name;
  std::string deciding_metric;
  std::map<std::string, double> scores;  // Of its best checkpoint. Empty if it was never scored.
  int64_t best_step = 0;
  int64_t step = 0;
  double seconds = 0;
  std::string end;                              // Why it ended. Empty if it goes on, or was killed.
  std::string validation_set;                   // A fingerprint.
  std::map<std::string, std::string> settings;  // By dotted key.
};

RunSummary summarize_run(const Path& model_dir);

// Runs that differ only in their seeds, if there are several.
struct SeedMean {
  std::vector<size_t> runs;
  std::map<std::string, double> means;
  std::map<std::string, double> deviations;  // Of a sample.
};

struct Comparison {
  explicit Comparison(std::vector<RunSummary> all);

  std::string table() const;
  Json to_json() const;

  std::vector<RunSummary> runs;
  std::vector<std::string> keys;  // In which the runs differ.
  std::vector<SeedMean> means;
};

}  // namespace nmt
