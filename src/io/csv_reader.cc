#include "io/csv_reader.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"

namespace nmt {
namespace {

constexpr size_t kRowsTried = 1000;
constexpr size_t kBytesTried = size_t{1} << 20U;
constexpr size_t kMostLinesInACsvRow = 200;
constexpr size_t kMostTitleRows = 10;

int64_t count_filled(const std::vector<std::string>& cells) {
  return std::ssize(cells) - std::ranges::count_if(cells, utf8::is_blank);
}

}  // namespace

CsvReader::CsvReader(const Path& path, const ReadOptions& options) : lines_(path) {
  choose_separator();
  read_header(options);
}

bool CsvReader::has_lines(size_t count) {
  for (std::string line; unparsed_.size() < count && lines_.next(line);) unparsed_.push_back(line);
  return unparsed_.size() >= count;
}

void CsvReader::drop_lines(size_t count) {
  unparsed_.erase(unparsed_.begin(), unparsed_.begin() + static_cast<int64_t>(count));
}

// RFC 4180. A quote inside a cell that doesn't start with one is text.
CsvReader::Row CsvReader::parse_row(size_t first_line, char separator) {
  Row row;
  for (std::string_view rest = unparsed_[first_line];; rest.remove_prefix(1)) {
    std::string& cell = row.cells.emplace_back();
    for (bool is_first = true; rest.starts_with('"'); is_first = false) {
      cell += is_first ? "" : "\"";
      for (rest.remove_prefix(1); rest.find('"') == std::string_view::npos;
           rest = unparsed_[first_line + row.lines++]) {
        if (row.lines == kMostLinesInACsvRow || !has_lines(first_line + row.lines + 1))
          return {{unparsed_[first_line]}, 1, 1, false};
        cell.append(rest).push_back('\n');
      }
      cell += rest.substr(0, rest.find('"'));
      rest.remove_prefix(rest.find('"') + 1);
      if (!rest.empty() && !rest.starts_with('"') && !rest.starts_with(separator))
        return {{unparsed_[first_line]}, 1, 1, false};
    }
    const std::string_view bare = rest.substr(0, rest.find(separator));
    cell += bare;
    rest.remove_prefix(bare.size());
    if (rest.empty()) break;
  }
  row.width = row.cells.size();
  while (!row.cells.empty() && utf8::is_blank(row.cells.back())) row.cells.pop_back();
  return row;
}

std::vector<CsvReader::Row> CsvReader::first_rows(char separator) {
  std::vector<Row> rows;
  for (size_t line = 0, bytes = 0; rows.size() < kRowsTried && bytes < kBytesTried && has_lines(line + 1);
       line += rows.back().lines) {
    rows.push_back(parse_row(line, separator));
    for (size_t i = 0; i < rows.back().lines; ++i) bytes += unparsed_[line + i].size();
  }
  return rows;
}

// The right one gives nearly all rows the same number of cells, and has their quotes at the cells' ends.
void CsvReader::choose_separator() {
  const std::string file = lines_.path().string();
  if (!has_lines(1)) throw UserError("'{}' is empty. It should hold one pair a row.", file);
  std::string candidates = ",;";
  if (unparsed_.front().size() == 5 && unparsed_.front().starts_with("sep=")) {  // Excel's hint.
    candidates = unparsed_.front().substr(4);
    drop_lines(1);
  }
  int64_t best = 0;
  for (const char separator : candidates) {
    std::map<size_t, int64_t> rows_by_width;
    int64_t unsound = 0;
    for (const Row& row : first_rows(separator)) {
      rows_by_width[row.width] += count_filled(row.cells) >= 2 ? 1 : 0;
      unsound += row.is_sound ? 0 : 1;
    }
    if (rows_by_width.empty()) break;
    auto [width, rows] = *std::ranges::max_element(rows_by_width, {}, [](const auto& each) { return each.second; });
    rows = std::max(rows - unsound, std::min<int64_t>(rows, 1));
    if (rows == best && rows > 0) {
      throw UserError(
          "the columns of '{}' may have commas or semicolons between them. Add a first line that says which: sep=, or "
          "sep=;",
          file);
    }
    if (rows > best) std::tie(best, separator_, width_) = std::tuple{rows, separator, width};
  }
  if (best == 0)
    throw UserError(
        "'{}' has no two columns with commas or semicolons between them. Save the source and its translation side by "
        "side.",
        file);
}

void CsvReader::read_header(const ReadOptions& options) {
  const std::vector<Row> rows = first_rows(separator_);
  size_t lines = 0;
  for (size_t i = 0; i < std::min(rows.size(), kMostTitleRows + 1); ++i) {
    lines += rows[i].lines;
    if (count_filled(rows[i].cells) < 2 || !is_header(rows[i].cells, options)) continue;
    columns_ = choose_columns(rows[i].cells, options, lines_.path(), /*are_ordered=*/true);
    drop_lines(lines);
    log::note_once(fmt::format("in '{}', the column '{}' is the source, and '{}' the target.", lines_.path().string(),
                               rows[i].cells.at(columns_.source), rows[i].cells.at(columns_.target)));
    return;
  }
  std::vector<bool> is_used(width_);
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.cells.size() && row.width == width_; ++i)
      is_used[i] = is_used[i] || !utf8::is_blank(row.cells[i]);
  }
  columns_ = choose_columns_by_number(is_used, options, lines_.path());
}

bool CsvReader::next(TextPair& pair) {
  while (has_lines(1)) {
    line_ = lines_.lines_read() - std::ssize(unparsed_) + 1;
    Row row = parse_row(0, separator_);
    const bool fits = row.is_sound && row.cells.size() <= width_;
    const bool is_empty = row.cells.empty();
    row.cells.resize(std::max({width_, columns_.source + 1, columns_.target + 1}));
    pair = fits ? TextPair{on_one_line(row.cells[columns_.source]), on_one_line(row.cells[columns_.target])}
                : TextPair{unparsed_.front(), "", false};
    drop_lines(row.lines);
    if (!is_empty) return true;
  }
  return false;
}

}  // namespace nmt
