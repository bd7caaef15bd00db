#include "io/table_rows.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "io/parallel_files.h"

namespace nmt {

void TableRow::add_cell(std::string text) {
  ++width;
  if (utf8::is_blank(text) || cells.size() > kMostColumns) return;
  cells.resize(std::min(width - 1, kMostColumns));
  cells.push_back(std::move(text));
}

const std::string& TableRow::cell(size_t column) const {
  static const std::string kEmpty;
  return column < cells.size() ? cells[column] : kEmpty;
}

size_t TableRow::filled_cells() const {
  return cells.size() - std::ranges::count_if(cells, [](const std::string& each) { return each.empty(); });
}

void refuse_columns(const Path& file, int64_t line, std::string_view text, std::string_view labels) {
  const std::string place = fmt::format("'{}', line {}", file.string(), line);
  if (format_of(file) == PairFormat::kJsonl) {
    throw UserError(
        "{}: not a whole JSON object. Mend that line. If the file is one JSON list, 'jq -c .[]' gives each object a "
        "line.",
        place);
  }
  if (text.find('\t') != std::string_view::npos) {
    throw UserError(
        "{}: it has more tabs than the other rows. Take the tabs out of its text, or keep just the source and target "
        "columns, as 'cut -f1,2' does.",
        place);
  }
  if (format_of(file) == PairFormat::kCsv) {
    throw UserError(
        "{}: it has more cells than the other rows, or a quote that doesn't close. Save the CSV file from a "
        "spreadsheet, which quotes the cells that need it.",
        place);
  }
  throw UserError(
      "{}: not two columns with one tab between them. If the translations are in a file of their own, give that as {}. "
      "If the columns have commas or semicolons between them, let the file's name end in .csv.",
      place, labels);
}

}  // namespace nmt
