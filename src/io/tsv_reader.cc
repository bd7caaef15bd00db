#include "io/tsv_reader.h"

#include <algorithm>

#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/columns.h"

namespace nmt {
namespace {

// How far the signs of quoting are read ahead of the rows that are given out.
constexpr size_t kRowsAhead = 10'000;
constexpr size_t kBytesAhead = size_t{4} << 20U;
constexpr size_t kMostLinesInARow = 20;
constexpr size_t kMostRowsAboveHeader = 5;
constexpr int64_t kQuotedCellsToTell = 10;

struct Cell {
  std::string text;
  bool is_quoted = false;
};

enum class Parsed : uint8_t { kWhole, kEndsInQuotes, kNotFromSpreadsheet };

Parsed parse_cells(std::string_view row, std::vector<Cell>& cells) {
  cells.clear();
  for (;; row.remove_prefix(1)) {
    Cell& cell = cells.emplace_back(Cell{.is_quoted = row.starts_with('"')});
    if (!cell.is_quoted) {
      cell.text = row.substr(0, row.find_first_of("\t\""));
      row.remove_prefix(cell.text.size());
    }
    for (bool is_first = true; cell.is_quoted && row.starts_with('"'); is_first = false) {
      const size_t end = row.find('"', 1);
      if (end == std::string_view::npos) return Parsed::kEndsInQuotes;
      cell.text.append(is_first ? "" : "\"").append(row.substr(1, end - 1));
      row.remove_prefix(end + 1);
    }
    if (row.empty()) break;
    if (row.front() != '\t') return Parsed::kNotFromSpreadsheet;
  }
  while (cells.size() > 2 && cells.back().text.empty()) cells.pop_back();
  return Parsed::kWhole;
}

bool has_any(const std::string& text, const char* letters) { return text.find_first_of(letters) != std::string::npos; }

std::string with_spaces(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter == '\n' || letter == '\t' || letter == '\r'; }, ' ');
  return text;
}

}  // namespace

TextPair split_columns(std::string_view line) {
  const size_t tab = line.find('\t');
  if (tab == std::string_view::npos) return {std::string(line), "", utf8::is_blank(line)};
  std::string_view rest = line.substr(tab + 1);
  rest = rest.substr(0, rest.find_last_not_of('\t') + 1);  // Spreadsheets leave empty columns at the end.
  if (rest.find('\t') != std::string_view::npos) return {std::string(line), "", false};
  return {std::string(line.substr(0, tab)), std::string(rest)};
}

// Besides cells that need it, some programs quote all cells, and Excel those with a comma.
bool TsvReader::Signs::show_spreadsheet() const {
  if (of_text > 0) return false;
  return of_spreadsheet > 0 ||
         (quoted >= kQuotedCellsToTell && (bare == 0 || quoted_without_comma + bare_with_comma == 0));
}

TsvReader::TsvReader(const Path& path) : lines_(path) {
  read_ahead();
  skip_header();
}

bool TsvReader::has_unparsed_lines(size_t count) {
  for (std::string line; unparsed_.size() < count && lines_.next(line);) unparsed_.push_back(line);
  return unparsed_.size() >= count;
}

bool TsvReader::read_row() {
  if (!has_unparsed_lines(1)) return false;
  std::string text = unparsed_.front();
  std::vector<Cell> cells;
  size_t count = 1;
  Parsed parsed = parse_cells(text, cells);
  for (; parsed == Parsed::kEndsInQuotes && signs_.of_text == 0 && count < kMostLinesInARow &&
         has_unparsed_lines(count + 1);
       ++count)
    parsed = parse_cells(text.append("\n").append(unparsed_[count]), cells);
  // Two plain rows, of which one opens a quotation and the other closes it, would make a cell with both.
  const auto spans_rows = [](const Cell& cell) { return has_any(cell.text, "\n") && has_any(cell.text, "\t"); };
  const bool is_whole = parsed == Parsed::kWhole && std::ranges::none_of(cells, spans_rows) &&
                        (cells.size() > 1 || !has_any(cells.front().text, "\t\n"));
  if (!is_whole) count = 1;
  Row& row = rows_.emplace_back(Row{.first_line = lines_.lines_read() - std::ssize(unparsed_) + 1});
  for (; count > 0; --count, unparsed_.pop_front())
    bytes_ahead_ += row.lines.emplace_back(std::move(unparsed_.front())).size();
  signs_.of_text += is_whole ? 0 : 1;
  if (!is_whole || cells.size() != 2) return true;
  for (const auto& [cell, is_quoted] : cells) {
    if (cell.empty()) continue;
    ++(is_quoted ? signs_.quoted : signs_.bare);
    signs_.of_spreadsheet += is_quoted && has_any(cell, "\"\t\n") ? 1 : 0;
    signs_.quoted_without_comma += is_quoted && !has_any(cell, ",") ? 1 : 0;
    signs_.bare_with_comma += !is_quoted && has_any(cell, ",") ? 1 : 0;
  }
  if (cells[0].is_quoted || cells[1].is_quoted) row.unquoted = {with_spaces(cells[0].text), with_spaces(cells[1].text)};
  return true;
}

void TsvReader::read_ahead() {
  while (rows_.size() < kRowsAhead && bytes_ahead_ < kBytesAhead && read_row()) continue;
}

// With any title and empty rows above it.
void TsvReader::skip_header() {
  for (size_t i = 0; i < std::min(rows_.size(), kMostRowsAboveHeader + 1); ++i) {
    const TextPair row = rows_[i].unquoted.value_or(split_columns(rows_[i].lines.front()));
    if (utf8::is_blank(row.source) || utf8::is_blank(row.target)) continue;
    if (!are_titles(row.source, row.target)) return;
    log::note_once(
        fmt::format("line {} of '{}' is taken as a header. The column '{}' is the source, and '{}' the target.",
                    rows_[i].first_line, path().string(), row.source, row.target));
    for (size_t skipped = 0; skipped <= i; ++skipped, rows_.pop_front()) {
      for (const std::string& line : rows_.front().lines) bytes_ahead_ -= line.size();
    }
    return;
  }
}

void TsvReader::report_quotes() const {
  const std::string file = path().string();
  if (signs_.show_spreadsheet()) {
    log::note_once(fmt::format("'{}' has a spreadsheet's quotes around its cells, so those are removed.", file));
  } else if (signs_.of_text > 0 ? signs_.of_spreadsheet > signs_.of_text / 10 : signs_.quoted > 0) {
    log::warning_once(
        fmt::format("there are quotes around {} of '{}', but it is unclear whether a spreadsheet added them, so they "
                    "stay as text. If it did, copy each column into a text file of its own.",
                    count_of(signs_.quoted, "cell"), file));
  }
}

bool TsvReader::next(TextPair& pair) {
  read_ahead();
  if (rows_.empty()) {
    report_quotes();
    return false;
  }
  Row& row = rows_.front();
  line_ = row.first_line++;
  const bool is_unquoted = row.unquoted && signs_.show_spreadsheet();
  pair = row.unquoted && is_unquoted ? *row.unquoted : split_columns(row.lines.front());
  row.unquoted.reset();
  for (size_t count = is_unquoted ? row.lines.size() : 1; count > 0; --count) {
    bytes_ahead_ -= row.lines.front().size();
    row.lines.erase(row.lines.begin());
  }
  if (row.lines.empty()) rows_.pop_front();
  return true;
}

}  // namespace nmt
