#pragma once

#include "io/quoted_rows.h"
#include "io/table_rows.h"

namespace nmt {

// The rows of a CSV file as spreadsheets save it, with commas or semicolons. Empty rows are skipped, and line breaks in
// a cell become spaces.
class CsvRows : public RowSource {
 public:
  // Refuses a file whose separator is unclear.
  explicit CsvRows(const Path& path);

  bool next(TableRow& row) override;
  char separator() const override { return separator_; }

 private:
  size_t parse_row(size_t first_line, char separator, TableRow& row);
  int64_t rows_that_agree(char separator);
  void choose_separator();

  LineQueue lines_;
  char separator_ = ',';
};

}  // namespace nmt
