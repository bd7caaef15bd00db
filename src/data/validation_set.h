#pragma once

#include <string>
#include <vector>

#include "data/options.h"

namespace nmt {

// Every line of the two files, as it was written.
struct ValidationSet {
  std::vector<std::string> sources;
  std::vector<std::string> references;
  std::vector<std::vector<std::string>> more_references;  // For the scorers, not for the loss.
  std::string name = kDefaultSetName;
  ParallelFiles files;
  std::string keys;  // The start of the keys or options that name it.

  bool is_configured() const { return keys != "--"; }

  // On both sides. Such a line counts towards no score.
  bool is_blank(size_t line) const;

  std::vector<std::vector<std::string>> all_references() const;

  // Changes whenever earlier scores would no longer be comparable. `key` is that of the way of scoring.
  std::string fingerprint(uint64_t key = 0) const;
};

// There must be one.
std::vector<ValidationSet> load_validation_sets(const DataConfig& data);

}  // namespace nmt
