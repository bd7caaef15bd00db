#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace nmt {

struct SampleTranslation {
  std::string source;
  std::string translation;
  std::string reference;
};

// Draws model_dir/metrics.jsonl as model_dir/report.html. `summary` is its first paragraph. A failure is a warning.
void write_run_report(const Path& model_dir, const std::string& summary, const std::vector<SampleTranslation>& samples);

}  // namespace nmt
