#include "io/tsv_rows.h"

#include <algorithm>

#include "base/log.h"
#include "base/units.h"

namespace nmt {
namespace {

// How far the signs of quoting are read ahead of the rows that are given out.
constexpr size_t kLinesAhead = 10'000;
constexpr size_t kBytesAhead = size_t{4} << 20U;
constexpr size_t kMostLinesInATsvRow = 20;
constexpr int64_t kQuotedCellsToTell = 10;

bool has_letter(std::string_view text, char letter) { return text.find(letter) != std::string_view::npos; }

std::string with_spaces(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter == '\n' || letter == '\t' || letter == '\r'; }, ' ');
  return text;
}

}  // namespace

TableRow split_at_tabs(std::string_view line, int64_t number) {
  TableRow row{.line = number};
  for (size_t start = 0; start <= line.size();) {
    const size_t end = std::min(line.find('\t', start), line.size());
    row.add_cell(std::string(line.substr(start, end - start)));
    start = end + 1;
  }
  row.is_sound = row.width > 1 || row.cells.empty();
  return row;
}

// A number says nothing, since a program that quotes all text may leave those bare.
void TsvRows::Signs::count_cell(std::string_view text, bool is_quoted) {
  if (text.empty() || (!is_quoted && text.find_first_not_of("0123456789.-") == std::string_view::npos)) return;
  if (is_quoted) {
    ++quoted;
    of_spreadsheet += text.find_first_of("\"\t\n") != std::string_view::npos ? 1 : 0;
    quoted_without_comma += has_letter(text, ',') ? 0 : 1;
  } else {
    ++bare;
    bare_with_comma += has_letter(text, ',') ? 1 : 0;
  }
}

// Besides cells that need it, some programs quote all cells, and Excel those with a comma.
bool TsvRows::Signs::show_spreadsheet() const {
  if (of_text > 0) return false;
  return of_spreadsheet > 0 ||
         (quoted >= kQuotedCellsToTell && (bare == 0 || quoted_without_comma + bare_with_comma == 0));
}

// Returns the number of lines that the row takes, or 0 if no spreadsheet would have written it.
size_t TsvRows::parse_as_spreadsheet(size_t first_line, const CellVisitor& visit) {
  const QuoteRules rules{'\t', signs_.of_text == 0 ? kMostLinesInATsvRow : 1};
  size_t cells = 0;
  bool has_stray_quote = false;
  bool has_tab_in_cell = false;
  bool spans_rows = false;  // As when one plain row opens a quotation, and a later one closes it.
  const size_t count = parse_quoted_row(lines_, first_line, rules, [&](std::string text, bool is_quoted) {
    ++cells;
    has_stray_quote = has_stray_quote || (!is_quoted && has_letter(text, '"'));
    has_tab_in_cell = has_tab_in_cell || has_letter(text, '\t');
    spans_rows = spans_rows || (has_letter(text, '\t') && has_letter(text, '\n'));
    visit(std::move(text), is_quoted);
  });
  const bool swallows_columns = cells == 1 && (has_tab_in_cell || count > 1);
  return has_stray_quote || spans_rows || swallows_columns ? 0 : count;
}

void TsvRows::weigh_next_row() {
  Signs with_row = signs_;
  size_t count = parse_as_spreadsheet(
      lines_weighed_, [&](const std::string& text, bool is_quoted) { with_row.count_cell(text, is_quoted); });
  if (count > 0) {
    signs_ = with_row;
  } else {
    ++signs_.of_text;
    count = 1;
  }
  for (; count > 0; --count) bytes_weighed_ += lines_[lines_weighed_++].size();
}

void TsvRows::report_quotes() const {
  const std::string file = lines_.path().string();
  if (signs_.show_spreadsheet()) {
    log::note_once(fmt::format("'{}' has a spreadsheet's quotes around its cells, so those are removed.", file));
  } else if (signs_.of_text > 0 ? signs_.of_spreadsheet > signs_.of_text / 10 : signs_.quoted > 0) {
    log::warning_once(
        fmt::format("there are quotes around {} of '{}', but it is unclear whether a spreadsheet added them, so they "
                    "stay as text. If it did, copy each column into a text file of its own.",
                    count_of(signs_.quoted, "cell"), file));
  }
}

bool TsvRows::next(TableRow& row) {
  while (lines_weighed_ < kLinesAhead && bytes_weighed_ < kBytesAhead && lines_.has(lines_weighed_ + 1))
    weigh_next_row();
  if (lines_weighed_ == 0) {
    report_quotes();
    return false;
  }
  row = {.line = lines_.next_number()};
  size_t count = 0;
  if (signs_.show_spreadsheet())
    count = parse_as_spreadsheet(0, [&](std::string text, bool) { row.add_cell(with_spaces(std::move(text))); });
  if (count == 0 || count > lines_weighed_ || row.width < 2) {
    row = split_at_tabs(lines_[0], row.line);
    count = 1;
  }
  for (; count > 0; --count, --lines_weighed_) bytes_weighed_ -= lines_.take().size();
  return true;
}

}  // namespace nmt
