#pragma once

#include <deque>

#include "io/columns.h"
#include "io/line_reader.h"

namespace nmt {

// The pairs of a CSV file as spreadsheets save it, with commas or semicolons. A header, a title above it and empty rows
// are skipped, and line breaks in a cell become spaces.
class CsvReader {
 public:
  // Refuses a file whose separator or columns are unclear.
  CsvReader(const Path& path, const ReadOptions& options);

  bool next(TextPair& pair);
  int64_t line() const { return line_; }  // Where the last row started.
  const Columns& columns() const { return columns_; }

 private:
  struct Row {
    std::vector<std::string> cells;  // Without the empty ones at its end.
    size_t width = 0;                // With them.
    size_t lines = 1;
    bool is_sound = true;  // Its quotes are as a spreadsheet writes them.
  };

  bool has_lines(size_t count);
  Row parse_row(size_t first_line, char separator);
  std::vector<Row> first_rows(char separator);
  void drop_lines(size_t count);
  void choose_separator();
  void read_header(const ReadOptions& options);

  LineReader lines_;
  std::deque<std::string> unparsed_;
  char separator_ = ',';
  size_t width_ = 2;
  Columns columns_;
  int64_t line_ = 0;
};

}  // namespace nmt
