#include "io/term_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <regex>

#include "base/error.h"
#include "base/log.h"
#include "base/nearest_name.h"
#include "base/utf8.h"
#include "io/column_titles.h"
#include "io/languages.h"
#include "io/table_header.h"
#include "io/table_reader.h"

namespace nmt {
namespace {

// Such as OmegaT's first line.
bool is_remark(const TableRow& row) {
  return row.cells.empty() || (row.cells.size() == 1 && row.cell(0).starts_with('#'));
}

// A corpus may start with the pair "Term, Translation", but a glossary hardly does.
std::optional<size_t> find_glossary_header(std::span<const TableRow> rows, const ReadOptions& options) {
  if (const auto found = find_header(rows, options)) return found;
  if (rows.empty() || rows.front().cells.size() < 2) return std::nullopt;
  const std::string first = utf8::to_lower(utf8::trim(rows.front().cell(0)));
  const bool names_terms = first == "term" || first == "terms" || first == "word" || first == "begriff";
  return names_terms && read_titles(rows.front().cells, options)[1].role == ColumnTitle::Role::kTarget
             ? std::optional<size_t>(0)
             : std::nullopt;
}

// By their languages, or else by their roles, or else the first two that may hold terms.
std::array<size_t, 2> term_columns(const Path& file, const TableRow& header, const ReadOptions& options) {
  using Role = ColumnTitle::Role;
  std::vector<ColumnTitle> titles = read_titles(header.cells, options);
  const std::array languages = {normal_language(options.source_language), normal_language(options.target_language)};
  std::array<size_t, 2> columns = {SIZE_MAX, SIZE_MAX};
  const auto choose = [&](const auto& suits) {
    for (size_t side = 0; side < 2; ++side) {
      for (size_t i = 0; i < titles.size() && columns[side] == SIZE_MAX; ++i) {
        if (i != columns[1 - side] && !titles[i].is_aside && suits(titles[i], side)) columns[side] = i;
      }
    }
  };
  const auto may_be = [&](const ColumnTitle& title, size_t side) {
    return title.language.empty() || languages[side].empty() ||
           may_be_same_language(without_region(title.language), without_region(languages[side]));
  };
  choose([&](const ColumnTitle& title, size_t side) { return may_be_same_language(title.language, languages[side]); });
  choose([&](const ColumnTitle& title, size_t side) {
    return title.role == (side == 0 ? Role::kSource : Role::kTarget) && may_be(title, side);
  });
  const auto named =
      std::ranges::count_if(titles, [](const auto& each) { return !each.language.empty() && !each.is_heading; });
  if (named <= 2 || (!languages[0].empty() && !languages[1].empty())) {
    choose([&](const ColumnTitle& title, size_t side) {
      return !title.language.empty() && !title.is_heading && may_be(title, side);
    });
    choose([&](const ColumnTitle& title, size_t) { return named < 2 && title.language.empty(); });
  }
  if (std::ranges::count(columns, SIZE_MAX) == 0) return columns;
  throw UserError(
      "the columns of '{}' are {:.200}, which leaves it unclear where the terms{} are. Title two columns with their "
      "languages, and set data.source_language and data.target_language to those.",
      file.string(), fmt::format("{}", fmt::join(header.cells, ", ")),
      languages[0].empty() || languages[1].empty() ? "" : fmt::format(" from {} to {}", languages[0], languages[1]));
}

struct TermLayout {
  size_t source = 0;
  std::vector<size_t> targets = {1};
  std::vector<size_t> statuses;
  std::vector<size_t> forbidding_flags;
  std::vector<size_t> target_languages;
};

// Columns that have the target's title hold synonyms. A status that is titled for the source says nothing of the
// target.
TermLayout layout_under(const Path& file, TableRow header, const ReadOptions& options) {
  static const std::regex kOfLanguage("(tgt|trg|target)[ _-]?(lng|lang|language|locale)");
  TermLayout layout;
  const std::vector<std::string> titles = header.cells;
  for (size_t i = 0; i < titles.size(); ++i) {
    const std::string title = ascii_lowercase(std::string(utf8::trim(titles[i]).substr(0, 80)));
    if (title.find("status") != std::string::npos && !title.starts_with("source")) {
      layout.statuses.push_back(i);
    } else if (title == "forbidden") {
      layout.forbidding_flags.push_back(i);
    } else if (std::regex_match(title, kOfLanguage)) {
      layout.target_languages.push_back(i);
    } else {
      continue;
    }
    header.cells[i] = "status";  // So that it is not taken for terms.
  }
  const auto [source, target] = term_columns(file, header, options);
  layout.source = source;
  layout.targets.clear();
  for (size_t i = 0; i < titles.size(); ++i) {
    if (i == target || (i > target && i != source && !titles[i].empty() && titles[i] == titles[target]))
      layout.targets.push_back(i);
  }
  log::note_once(
      fmt::format("in '{}', line {} is taken as a header: the column '{:.80}' is the source, and '{:.80}' the target.",
                  file.string(), header.line, titles[source], titles[target]));
  return layout;
}

bool starts_with_number(const TableRow& row) {
  return row.cells.size() > 2 && row.cell(0).find_first_not_of("0123456789 ") == std::string::npos;
}

bool is_barred(const TableRow& row, const TermLayout& layout, const std::string& language) {
  const auto any = [&](const std::vector<size_t>& columns, const auto& test) {
    return std::ranges::any_of(
        columns, [&](size_t column) { return test(ascii_lowercase(std::string(utf8::trim(row.cell(column))))); });
  };
  const auto is_set = [](const std::string& cell) {
    return cell == "true" || cell == "yes" || cell == "1" || cell == "x";
  };
  const auto is_other = [&](const std::string& cell) {
    return !language.empty() && is_known_language(normal_language(cell)) &&
           !may_be_same_language(normal_language(cell), normal_language(language));
  };
  return any(layout.statuses, is_forbidding) || any(layout.forbidding_flags, is_set) ||
         any(layout.target_languages, is_other);
}

// A sign that the term has too is part of it, and so is the semicolon of an entity.
std::vector<std::string> translations_in(std::string cell, const std::string& term) {
  const bool has_entity =
      cell.find('&') < cell.rfind(';') && cell.find(';', cell.find('&')) < cell.find(' ', cell.find('&'));
  for (const std::string_view sign : {"|", ";", " / ", "、", "；"}) {
    if (term.find(utf8::trim(sign)) == std::string::npos && !(sign == ";" && has_entity))
      cell = utf8::replace_all(cell, sign, "\n");
  }
  std::vector<std::string> translations;
  for (const auto part : std::views::split(cell, '\n')) {
    if (const std::string text(part.begin(), part.end()); !utf8::is_blank(text)) translations.push_back(text);
  }
  return translations;
}

}  // namespace

bool is_forbidding(const std::string& status) {
  const std::string plain = utf8::replace_all(ascii_lowercase(status), " ", "");
  return std::ranges::any_of(std::array{"deprecated", "superseded", "obsolete", "notrecommended", "forbidden",
                                        "rejected", "donotuse", "verboten"},
                             [&](const char* word) { return plain.find(word) != std::string::npos; });
}

void read_term_table(const Path& file, const ReadOptions& options, const TermVisitor& visit) {
  constexpr size_t kRowsForTheHeader = 200;
  const std::unique_ptr<RowSource> rows = rows_in(file);
  std::vector<TableRow> first;
  for (TableRow row; first.size() < kRowsForTheHeader && rows->next(row);) {
    if (!is_remark(row)) first.push_back(std::exchange(row, {}));
  }
  TermLayout layout;
  if (const auto header = find_glossary_header(first, options)) {
    layout = layout_under(file, first[*header], options);
    first.erase(first.begin(), first.begin() + static_cast<int64_t>(*header) + 1);
  } else if (std::ranges::all_of(first, starts_with_number)) {
    layout = {1, {2}};
  }
  const auto add = [&](const TableRow& row) {
    if (is_remark(row) || is_barred(row, layout, options.target_language)) return;
    if (!row.is_sound && rows->separator() != '\t')
      throw UserError("'{}', line {}: a quote doesn't close. Save the CSV file from a spreadsheet.", file.string(),
                      row.line);
    const std::string& term = row.cell(layout.source);
    std::vector<std::string> translations;
    for (const size_t column : layout.targets)
      std::ranges::move(translations_in(row.cell(column), term), std::back_inserter(translations));
    if (translations.empty()) visit(term, "", row.line);
    for (const std::string& each : translations) visit(term, each, row.line);
  };
  std::ranges::for_each(first, add);
  for (TableRow row; rows->next(row); row = {}) add(row);
}

}  // namespace nmt
