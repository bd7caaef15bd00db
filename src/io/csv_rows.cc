#include "io/csv_rows.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "io/one_line.h"

namespace nmt {
namespace {

constexpr size_t kLinesTriedForSeparator = 1000;
constexpr size_t kBytesTriedForSeparator = size_t{1} << 20U;
constexpr size_t kMostLinesInACsvRow = 200;

}  // namespace

CsvRows::CsvRows(const Path& path) : lines_(path) { choose_separator(); }

// Returns the number of lines that it takes.
size_t CsvRows::parse_row(size_t first_line, char separator, TableRow& row) {
  row = {.line = lines_.next_number() + static_cast<int64_t>(first_line)};
  const size_t count = parse_quoted_row(lines_, first_line, {separator, kMostLinesInACsvRow, /*allows_spaces=*/true},
                                        [&](const std::string& text, bool) { row.add_cell(on_one_line(text)); });
  if (count == 0) row = TableRow::unsound(lines_[first_line], row.line);
  return std::max<size_t>(count, 1);
}

// The right separator gives nearly all rows the same number of cells, and has their quotes at the cells' ends.
int64_t CsvRows::rows_that_agree(char separator) {
  std::map<size_t, int64_t> rows_by_width;
  int64_t most = 0;
  int64_t unsound = 0;
  TableRow row;
  for (size_t line = 0, bytes = 0;
       line < kLinesTriedForSeparator && bytes < kBytesTriedForSeparator && lines_.has(line + 1);) {
    for (size_t count = parse_row(line, separator, row); count > 0; --count) bytes += lines_[line++].size();
    if (row.filled_cells() >= 2) most = std::max(most, ++rows_by_width[row.width]);
    unsound += row.is_sound ? 0 : 1;
  }
  return std::max(most - unsound, std::min<int64_t>(most, 1));
}

void CsvRows::choose_separator() {
  const std::string file = lines_.path().string();
  if (!lines_.has(1)) throw UserError("'{}' is empty. It should hold one pair a row.", file);
  if (lines_[0].size() == 5 && lines_[0].starts_with("sep=")) {  // Excel's hint.
    separator_ = lines_.take().back();
    return;
  }
  const int64_t with_commas = rows_that_agree(',');
  const int64_t with_semicolons = rows_that_agree(';');
  if (with_commas == 0 && with_semicolons == 0) {
    throw UserError(
        "'{}' has no two columns with commas or semicolons between them. Save the source and its translation side by "
        "side.",
        file);
  }
  if (with_commas == with_semicolons) {
    throw UserError(
        "the columns of '{}' may have commas or semicolons between them. Add a first line that says which: sep=, or "
        "sep=;",
        file);
  }
  separator_ = with_commas > with_semicolons ? ',' : ';';
}

bool CsvRows::next(TableRow& row) {
  while (lines_.has(1)) {
    for (size_t count = parse_row(0, separator_, row); count > 0; --count) lines_.take();
    if (!row.cells.empty()) return true;
  }
  return false;
}

}  // namespace nmt
