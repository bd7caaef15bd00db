#include "io/table_reader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "io/csv_rows.h"
#include "io/jsonl_rows.h"
#include "io/table_header.h"
#include "io/tsv_rows.h"

namespace nmt {
namespace {

constexpr size_t kRowsSurveyed = 2000;
constexpr size_t kBytesSurveyed = size_t{4} << 20U;

// A spreadsheet may save tab-separated text under the ending .csv.
bool has_tabs(const Path& file) {
  constexpr int64_t kLinesTried = 100;
  if (is_pipe(file)) return false;
  LineReader reader(file);
  int64_t lead = 0;
  for (std::string line; reader.lines_read() < kLinesTried && reader.next(line);)
    lead += utf8::is_blank(line) ? 0 : line.find('\t') != std::string::npos ? 1 : -1;
  return lead > 0;
}

// The number of cells that at least `share` of the rows with a pair have. Of several, the most common. Otherwise 0.
size_t usual_width(std::span<const TableRow> rows, double share) {
  std::map<size_t, size_t> rows_by_width;
  size_t all = 0;
  for (const TableRow& row : rows) {
    if (row.filled_cells() < 2) continue;
    ++rows_by_width[row.width];
    ++all;
  }
  const auto most = std::ranges::max_element(rows_by_width, {}, [](const auto& each) { return each.second; });
  return all > 0 && static_cast<double>(most->second) >= share * static_cast<double>(all) ? most->first : 0;
}

// Without the columns at the end that nearly all rows leave empty. A cell there comes from a stray separator.
size_t width_in_use(std::span<const TableRow> rows, size_t width) {
  constexpr size_t kRowsForOneStray = 50;
  std::vector<size_t> sizes;
  for (const TableRow& row : rows) {
    if (row.filled_cells() >= 2 && row.cells.size() <= width) sizes.push_back(row.cells.size());
  }
  std::ranges::sort(sizes, std::greater());
  return sizes.empty() ? 2 : sizes[sizes.size() / kRowsForOneStray];
}

}  // namespace

std::unique_ptr<RowSource> rows_in(const Path& file) {
  if (format_of(file) == PairFormat::kJsonl) return std::make_unique<JsonlRows>(file);
  if (format_of(file) == PairFormat::kCsv && !has_tabs(file)) return std::make_unique<CsvRows>(file);
  return std::make_unique<TsvRows>(file);
}

TableReader::TableReader(const Path& path, const ReadOptions& options) : path_(path), rows_(rows_in(path)) {
  read_first_rows();
  if (first_rows_.empty()) return;
  const std::vector<std::string>* keys = rows_->keys();
  const TableOutline table = keys != nullptr ? outline_of_objects(*keys, options) : outline_of_rows(options);
  // Without two cells in a row there is nothing to choose, and the rows will say what is wrong with them.
  if (!table.has_header && usual_width(first_rows_, 0) == 0) return;
  columns_ = choose_columns(table, options);
  if (!table.has_header && table.titles.size() == 2) return;
  const auto name = [&](size_t column) {
    const std::string& title = table.titles[column].text;
    return title.empty() ? std::to_string(column + 1) : fmt::format("'{:.80}'", title);
  };
  if (table.has_header && keys == nullptr)
    titles_ = {table.titles[columns_.source].text, table.titles[columns_.target].text};
  log::note_once(fmt::format("in '{}', {}the column {} is the source, and {} the target.", path.string(),
                             line_ > 0 ? fmt::format("line {} is taken as a header: ", line_) : "",
                             name(columns_.source), name(columns_.target)));
}

void TableReader::read_first_rows() {
  size_t bytes = 0;
  for (TableRow row; first_rows_.size() < kRowsSurveyed && bytes < kBytesSurveyed && rows_->next(row);) {
    for (const std::string& cell : row.cells) bytes += cell.size() + sizeof(std::string);
    first_rows_.push_back(std::exchange(row, {}));
  }
}

TableOutline TableReader::outline_with(std::vector<ColumnTitle> titles) const {
  std::vector<TableRow> fitting;
  std::ranges::copy_if(first_rows_, std::back_inserter(fitting), [&](const TableRow& row) {
    return row.is_sound && !row.cells.empty() && row.cells.size() <= width_;
  });
  TableOutline table{.file = path_, .titles = std::move(titles), .rows = fitting.size()};
  table.contents = survey_columns(fitting, table.titles.size());
  table.examples.resize(table.titles.size());
  for (const TableRow& row : fitting) {
    for (size_t i = 0; i < std::min(row.cells.size(), table.examples.size()); ++i) {
      if (table.examples[i].empty()) table.examples[i] = row.cells[i];
    }
  }
  return table;
}

TableOutline TableReader::outline_of_objects(const std::vector<std::string>& keys, const ReadOptions& options) {
  if (std::ranges::count(first_rows_, false, &TableRow::is_sound) * 2 > std::ssize(first_rows_)) {
    const TableRow& bad = *std::ranges::find(first_rows_, false, &TableRow::is_sound);
    if (!utf8::is_valid(bad.cell(0))) refuse_encoding(path_, bad.line, 1);
    refuse_columns(path_, bad.line, bad.cell(0), "");
  }
  width_ = kMostColumns;
  TableOutline table = outline_with(read_keys(keys, options));
  table.has_header = true;
  table.is_ordered = false;
  return table;
}

// Takes the header, and what stands above it, out of the rows.
TableOutline TableReader::outline_of_rows(const ReadOptions& options) {
  constexpr double kNearlyAll = 0.95;
  const std::optional<size_t> found = find_header(first_rows_, options);
  if (!found) {
    width_ = width_in_use(first_rows_, usual_width(first_rows_, 0));
    return outline_with(std::vector<ColumnTitle>(std::min(width_, kMostColumns)));
  }
  TableRow header = std::move(first_rows_[*found]);
  first_rows_.erase(first_rows_.begin(), first_rows_.begin() + static_cast<int64_t>(*found) + 1);
  line_ = header.line;
  width_ = std::max(header.width, usual_width(first_rows_, kNearlyAll));
  header.cells.resize(std::min(std::max(header.cells.size(), width_in_use(first_rows_, width_)), kMostColumns));
  TableOutline table = outline_with(read_titles(header.cells, options));
  table.has_header = true;
  return table;
}

bool TableReader::next_row(TableRow& row) {
  if (next_of_first_rows_ == first_rows_.size()) return rows_->next(row);
  row = std::move(first_rows_[next_of_first_rows_++]);
  return true;
}

// Files that were joined each bring their header, and may have the two columns the other way round.
bool TableReader::follow_repeated_header(const TableRow& row) {
  if (titles_.source.empty() || titles_.target.empty()) return false;
  const auto has_titles_in = [&](size_t source, size_t target) {
    return utf8::trim(row.cell(source)) == titles_.source && utf8::trim(row.cell(target)) == titles_.target;
  };
  if (has_titles_in(columns_.target, columns_.source)) std::swap(columns_.source, columns_.target);
  return has_titles_in(columns_.source, columns_.target);
}

bool TableReader::next(TextPair& pair) {
  TableRow row;
  do {
    if (!next_row(row)) return false;
  } while (follow_repeated_header(row));
  line_ = row.line;
  if (!row.is_sound || row.cells.size() > width_) {
    pair = {fmt::format("{}", fmt::join(row.cells, std::string(1, rows_->separator()))), "", false};
    return true;
  }
  row.cells.resize(std::max({row.cells.size(), columns_.source + 1, columns_.target + 1}));
  pair = {std::move(row.cells[columns_.source]), std::move(row.cells[columns_.target])};
  return true;
}

}  // namespace nmt
