#pragma once

#include <functional>

#include "clean/line_lengths.h"
#include "io/parallel_files.h"

namespace nmt {

struct Row {
  TextPair pair;
  int64_t line = 0;          // Of the source, in its file.
  bool is_in_doubt = false;  // It lies between two stretches.
};

// A corpus as cleaning leaves it. The files are read again for each pass, so it holds one bit for a pair.
struct KeptPairs {
  // With the sides brought into step. Each of their lines is in one row.
  void for_each_row(const std::function<void(Row&)>& visit) const;
  // Rows that are blank on both sides are kept, since they part documents.
  void for_each(const std::function<void(const TextPair&)>& visit) const;

  ParallelFiles files;
  std::vector<Stretch> stretches;  // Empty if the rows are taken as they stand.
  std::vector<bool> is_rejected;   // By row. Empty if all are kept.
};

std::vector<KeptPairs> all_pairs_of(const std::vector<ParallelFiles>& corpora);

}  // namespace nmt
