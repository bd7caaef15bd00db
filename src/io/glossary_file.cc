#include "io/glossary_file.h"

#include <boost/algorithm/string/split.hpp>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/line_numbers.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/column_titles.h"
#include "io/languages.h"
#include "io/pair_reader.h"
#include "io/table_header.h"
#include "io/table_reader.h"
#include "io/tbx_terms.h"

namespace nmt {
namespace {

// Collects the entries, and says what it leaves out.
class GlossaryEntries {
 public:
  explicit GlossaryEntries(const Path& file) : file_(file) {}

  void add(std::string_view source, std::string_view target, int64_t line) {
    if (!utf8::is_valid(source) || !utf8::is_valid(target)) refuse_encoding(file_, line, 1);
    const TextPair pair{with_plain_spaces(source), with_plain_spaces(target)};
    if (pair.source.empty() || pair.target.empty()) {
      if (pair.source != pair.target) half_empty_.add(line);
    } else if (std::max(utf8::decode(pair.source).size(), utf8::decode(pair.target).size()) > kLongestTerm) {
      too_long_.add(line);
    } else if (entries_.size() < kMostGlossaryEntries) {
      entries_.push_back(pair);
    } else {
      throw UserError("'{}' has over {} entries, which is too many for a glossary. Is it a translation memory?",
                      file_.string(), format_count(kMostGlossaryEntries));
    }
  }

  // A cell may list several translations.
  void add_cells(const std::string& source, const std::string& target, int64_t line) {
    std::vector<std::string> translations;
    boost::split(translations, target,
                 [&](char sign) { return (sign == '|' || sign == ';') && source.find(sign) == std::string::npos; });
    if (translations.size() > 1) std::erase_if(translations, utf8::is_blank);
    for (const std::string& each : translations) add(source, each, line);
  }

  std::vector<TextPair> finish() {
    if (entries_.empty()) {
      throw UserError(
          "'{}' has no term with a translation. Save the two side by side: as .csv from a spreadsheet, with a tab "
          "between them, or as .tbx.",
          file_.string());
    }
    if (half_empty_.count() > 0) {
      log::warning_once(
          fmt::format("'{}' lacks a term or its translation in {}, which are left out: {}. For a name that stays as it "
                      "is, write it "
                      "on both sides.",
                      file_.string(), count_of(half_empty_.count(), "row"), half_empty_.list()));
    }
    if (too_long_.count() > 0) {
      log::warning_once(fmt::format(
          "'{}' has entries of over {} characters, which are left out: {}. Put sentences into a translation memory.",
          file_.string(), kLongestTerm, too_long_.list()));
    }
    return std::move(entries_);
  }

 private:
  static std::string with_plain_spaces(std::string_view cell) {
    std::vector<std::string> words;
    const std::u32string letters = utf8::decode(cell);
    for (const std::u32string_view word : utf8::split_on_space(letters)) words.push_back(utf8::encode(word));
    return fmt::format("{}", fmt::join(words, " "));
  }

  Path file_;
  std::vector<TextPair> entries_;
  LineNumbers half_empty_;
  LineNumbers too_long_;
};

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

void read_term_table(const Path& file, const ReadOptions& options, GlossaryEntries& entries) {
  constexpr size_t kRowsForTheHeader = 200;
  const std::unique_ptr<RowSource> source = rows_in(file);
  std::vector<TableRow> first;
  for (TableRow row; first.size() < kRowsForTheHeader && source->next(row);) {
    if (!is_remark(row)) first.push_back(std::exchange(row, {}));
  }
  std::array<size_t, 2> columns = {0, 1};
  if (const auto header = find_glossary_header(first, options)) {
    columns = term_columns(file, first[*header], options);
    log::note_once(fmt::format(
        "in '{}', line {} is taken as a header: the column '{:.80}' is the source, and '{:.80}' the target.",
        file.string(), first[*header].line, first[*header].cell(columns[0]), first[*header].cell(columns[1])));
    first.erase(first.begin(), first.begin() + static_cast<int64_t>(*header) + 1);
  }
  const auto add = [&](const TableRow& row) {
    if (!is_remark(row)) entries.add_cells(row.cell(columns[0]), row.cell(columns[1]), row.line);
  };
  std::ranges::for_each(first, add);
  for (TableRow row; source->next(row); row = {}) add(row);
}

}  // namespace

std::vector<TextPair> read_glossary(const Path& file, const ReadOptions& options) {
  const ReadOptions languages{options.source_language, options.target_language};
  const ParallelFiles files{.source = file, .reading = languages};
  GlossaryEntries entries(file);
  if (const std::string ending = file_ending(file); ending == ".tbx" || ending == ".xml") {
    for (const auto& [pair, line] : read_tbx_terms(file, languages)) entries.add(pair.source, pair.target, line);
  } else if (files.is_memory() || format_of(file) == PairFormat::kJsonl) {
    PairReader reader(files);
    for (TextPair pair; reader.next(pair);) entries.add(pair.source, pair.target, reader.line());
  } else {
    read_term_table(file, languages, entries);
  }
  return entries.finish();
}

}  // namespace nmt
