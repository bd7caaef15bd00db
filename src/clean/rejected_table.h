#pragma once

#include "base/files.h"
#include "clean/kept_pairs.h"
#include "clean/reasons.h"

namespace nmt {

constexpr const char* kRejectedFile = "rejected.tsv";

// Lists the pairs that are left out, for a spreadsheet.
class RejectedTable {
 public:
  explicit RejectedTable(const Path& path) : file_(path, File::Mode::kWrite) {}

  void add(const Path& corpus, const Row& row, Fault fault);
  void finish();

 private:
  File file_;
  std::string unwritten_ = "\uFEFFfile\tline\treason\tsource\ttarget\n";  // Excel takes UTF-8 only with the mark.
};

// One cell of a table with tabs, which no spreadsheet takes for a formula or for several cells.
std::string spreadsheet_cell(std::string_view text);

}  // namespace nmt
