#pragma once

#include <deque>
#include <string>

#include "io/line_reader.h"
#include "io/text_pair.h"

namespace nmt {

// With quotes as text.
TextPair split_columns(std::string_view line);

// The rows of a tab-separated file, without its header row. Quotes are text, unless the file uses them as a spreadsheet
// does: around a cell, and doubled within it. Where that is unclear, there is a warning.
class TsvReader {
 public:
  explicit TsvReader(const Path& path);

  bool next(TextPair& pair);

  int64_t line() const { return line_; }  // Where the last row started.
  const Path& path() const { return lines_.path(); }

 private:
  struct Row {
    std::vector<std::string> lines;    // More than one if a quoted cell has a line break.
    std::optional<TextPair> unquoted;  // As a spreadsheet would read it, if it could have written it.
    int64_t first_line = 0;
  };

  // What the cells so far say of their quotes.
  struct Signs {
    int64_t of_spreadsheet = 0;  // Doubled quotes, tabs or line breaks within quotes.
    int64_t of_text = 0;         // Quotes that no spreadsheet writes so.
    int64_t quoted = 0;
    int64_t quoted_without_comma = 0;
    int64_t bare = 0;
    int64_t bare_with_comma = 0;

    bool show_spreadsheet() const;
  };

  bool has_unparsed_lines(size_t count);
  bool read_row();
  void read_ahead();
  void skip_header();
  void report_quotes() const;

  LineReader lines_;
  std::deque<std::string> unparsed_;
  std::deque<Row> rows_;
  size_t bytes_ahead_ = 0;
  Signs signs_;
  int64_t line_ = 0;
};

}  // namespace nmt
