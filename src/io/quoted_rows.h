#pragma once

#include <deque>
#include <functional>

#include "io/line_reader.h"

// Cells in quotes, as spreadsheets write them (RFC 4180).
namespace nmt {

// A file's lines, with a look at those to come.
class LineQueue {
 public:
  explicit LineQueue(const Path& path) : lines_(path) {}

  // Whether that many are left.
  bool has(size_t count);
  const std::string& operator[](size_t index) const { return ahead_[index]; }
  std::string take();

  int64_t next_number() const { return lines_.lines_read() - std::ssize(ahead_) + 1; }
  const Path& path() const { return lines_.path(); }

 private:
  LineReader lines_;
  std::deque<std::string> ahead_;
};

struct QuoteRules {
  char separator = ',';
  size_t most_lines = 1;  // Of a row.
  // Whether spaces may stand between a separator and a quote, as in "a", "b".
  bool allows_spaces = false;
};

using CellVisitor = std::function<void(std::string text, bool is_quoted)>;

// Visits the cells of the row that starts `first` lines ahead, and returns how many lines it takes: 0 if a quote
// doesn't close, or has text after it. A quote inside a cell that doesn't start with one is text.
size_t parse_quoted_row(LineQueue& lines, size_t first, const QuoteRules& rules, const CellVisitor& visit);

}  // namespace nmt
