#pragma once

#include <map>
#include <optional>
#include <vector>

#include "clean/reasons.h"
#include "io/parallel_files.h"
#include "io/text_pair.h"

namespace nmt {

// What cleaning left out. It is saved as cleaning.json, beside the text that was kept.
struct CleaningSummary {
  struct Reason {
    int64_t count = 0;
    std::string description;
    std::string source;  // With the next, the start of an example.
    std::string target;
  };

  // Of the cleaning that wrote these files, if they still have the size that it gave them.
  static std::optional<CleaningSummary> beside(const ParallelFiles& files);

  void count(const TextPair& pair, Fault fault);
  std::string headline() const;
  std::vector<Reason> reasons_by_count() const;
  void log() const;
  void save(const std::vector<Path>& kept_files);

  int64_t pairs = 0;
  std::map<std::string, Reason> reasons;  // By their names in rejected.tsv.
  std::vector<std::string> notes;
  std::map<std::string, uint64_t> file_sizes;
};

}  // namespace nmt
