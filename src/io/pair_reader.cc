#include "io/pair_reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/languages.h"

namespace nmt {
namespace {

void require_lines(const Path& file, int64_t lines) {
  if (lines == 0) throw UserError("'{}' is empty. It should hold one sentence a line.", file.string());
}

void require_parallel(const Path& first, int64_t first_lines, const Path& second, int64_t second_lines,
                      bool surplus_is_blank) {
  require_lines(first, first_lines);
  require_lines(second, second_lines);
  if (surplus_is_blank) return;
  throw UserError(
      "'{}' has {} lines, but '{}' has {}. Line N of one must belong to line N of the other: look for lines that "
      "were added or removed on one side.",
      first.string(), format_count(first_lines), second.string(), format_count(second_lines));
}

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

bool rest_is_blank(LineReader& reader) {
  bool blank = true;
  for (std::string line; reader.next(line);) blank = blank && utf8::is_blank(line);
  return blank;
}

}  // namespace

PairReader::PairReader(const ParallelFiles& files) : path_(files.source) {
  if (files.is_memory()) {
    memory_.emplace(files.source, files.reading);
  } else if (files.is_one_file() && format_of(files.source) == PairFormat::kCsv && !has_tabs(files.source)) {
    csv_.emplace(files.source, files.reading);
  } else if (files.is_one_file() && format_of(files.source) == PairFormat::kJsonl) {
    jsonl_.emplace(files.source, files.reading);
  } else if (files.is_one_file()) {
    if (!files.reading.source_column.empty())
      log::warning_once(
          fmt::format("data.source_column is for CSV and JSONL files, so '{}' is read as its two columns stand.",
                      files.source.string()));
    table_.emplace(files.source);
  } else {
    refuse_columns_as_sides(files);
    sources_.emplace(files.source);
    targets_.emplace(files.target);
  }
}

bool PairReader::next(TextPair& pair) {
  pair.has_two_columns = true;
  if (memory_ && !memory_->next(pair.source, pair.target)) return false;
  if (sources_ && targets_ && !next_lines(*sources_, *targets_, pair)) return false;
  if ((table_ && !table_->next(pair)) || (csv_ && !csv_->next(pair)) || (jsonl_ && !jsonl_->next(pair))) {
    require_lines(path_, pairs_);
    return false;
  }
  ++pairs_;
  return true;
}

bool PairReader::next_lines(LineReader& sources, LineReader& targets, TextPair& pair) {
  const bool has_source = sources.next(pair.source);
  const bool has_target = targets.next(pair.target);
  if (has_source && has_target) return true;
  bool surplus_is_blank = (!has_source || utf8::is_blank(pair.source)) && (!has_target || utf8::is_blank(pair.target));
  for (LineReader* reader : {&sources, &targets}) surplus_is_blank = rest_is_blank(*reader) && surplus_is_blank;
  require_parallel(sources.path(), sources.lines_read(), targets.path(), targets.lines_read(), surplus_is_blank);
  return false;
}

void make_parallel(const Path& first, std::vector<std::string>& first_lines, const Path& second,
                   std::vector<std::string>& second_lines) {
  auto& longer = first_lines.size() > second_lines.size() ? first_lines : second_lines;
  const auto surplus = longer.begin() + std::min(std::ssize(first_lines), std::ssize(second_lines));
  require_parallel(first, std::ssize(first_lines), second, std::ssize(second_lines),
                   std::all_of(surplus, longer.end(), utf8::is_blank));
  longer.erase(surplus, longer.end());
}

void refuse_columns_as_sides(const ParallelFiles& files) {
  constexpr int64_t kLinesTried = 100;
  if (!is_same_file(files.source, files.target) || is_pipe(files.source)) return;
  LineReader reader(files.source);
  int64_t with_columns = 0;
  for (std::string line; reader.lines_read() < kLinesTried && reader.next(line);)
    with_columns += split_columns(line).target.empty() ? 0 : 1;
  if (with_columns * 2 <= reader.lines_read()) return;
  throw UserError(
      "'{}' is named for both sides, but its lines have two columns with a tab between them. To read those as source "
      "and target, let its name end in .tsv.",
      files.source.string());
}

void refuse_columns(const Path& file, int64_t line, std::string_view text, std::string_view labels) {
  if (format_of(file) == PairFormat::kCsv && text.find('\t') == std::string_view::npos) {
    throw UserError(
        "'{}', line {}: it has more cells than the other rows, or a quote that doesn't close. Save the CSV file from a "
        "spreadsheet, which quotes the cells that need it.",
        file.string(), line);
  }
  const auto start = fmt::format("'{}', line {}: not two columns with one tab between them.", file.string(), line);
  if (text.find('\t') != std::string_view::npos)
    throw UserError("{} Keep just the source and target columns, as 'cut -f1,2' does.", start);
  throw UserError(
      "{} If the translations are in a file of their own, give that as {}. If the columns have commas or semicolons "
      "between them, let the file's name end in .csv.",
      start, labels);
}

std::pair<std::string, std::string> languages_of(const ParallelFiles& files) {
  const auto given_or = [](const std::string& given, const Path& file) {
    return given.empty() ? language_of_file(file) : given;
  };
  const PairFormat format = files.is_one_file() ? format_of(files.source) : PairFormat::kOther;
  if ((format == PairFormat::kCsv || format == PairFormat::kJsonl) && !is_pipe(files.source)) {
    PairReader reader(files);
    TextPair first;
    reader.next(first);
    const ReadOptions& given = files.reading;
    return {given.source_language.empty() ? reader.columns().source_language : given.source_language,
            given.target_language.empty() ? reader.columns().target_language : given.target_language};
  }
  if (!files.is_memory() || (!files.reading.source_language.empty() && !files.reading.target_language.empty()))
    return {given_or(files.reading.source_language, files.source),
            given_or(files.reading.target_language, files.target)};
  TmxReader reader(files.source, files.reading);
  for (std::string source, target; reader.next(source, target) && (source.empty() || target.empty());) continue;
  if (reader.target_language() == kUnnamedLanguage) return {without_region(reader.source_language()), ""};
  if (without_region(reader.source_language()) == without_region(reader.target_language()))
    return {reader.source_language(), reader.target_language()};
  return {without_region(reader.source_language()), without_region(reader.target_language())};
}

}  // namespace nmt
