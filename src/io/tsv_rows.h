#pragma once

#include "io/quoted_rows.h"
#include "io/table_rows.h"

namespace nmt {

// With quotes as text. A line of text without a tab is not sound.
TableRow split_at_tabs(std::string_view line, int64_t number);

// The rows of a tab-separated file, the empty ones too. Quotes are text, unless the file uses them as a spreadsheet
// does: around a cell, and doubled within it. Where that is unclear, there is a warning.
class TsvRows : public RowSource {
 public:
  explicit TsvRows(const Path& path) : lines_(path) {}

  bool next(TableRow& row) override;

 private:
  // What the cells so far say of their quotes.
  struct Signs {
    int64_t of_spreadsheet = 0;  // Doubled quotes, tabs or line breaks within quotes.
    int64_t of_text = 0;         // Quotes that no spreadsheet writes so.
    int64_t quoted = 0;
    int64_t quoted_without_comma = 0;
    int64_t bare = 0;
    int64_t bare_with_comma = 0;

    void count_cell(std::string_view text, bool is_quoted);
    bool show_spreadsheet() const;
  };

  size_t parse_as_spreadsheet(size_t first_line, const CellVisitor& visit);
  void weigh_next_row();
  void report_quotes() const;

  LineQueue lines_;
  size_t lines_weighed_ = 0;  // Of those that are still queued.
  size_t bytes_weighed_ = 0;
  Signs signs_;
};

}  // namespace nmt
