#include "io/table_header.h"

#include <algorithm>
#include <set>

#include "base/utf8.h"
#include "io/column_contents.h"
#include "io/column_titles.h"
#include "io/columns.h"
#include "io/languages.h"

namespace nmt {
namespace {

constexpr size_t kMostRowsAboveHeader = 10;
constexpr size_t kRowsTriedBelowHeader = 200;
constexpr size_t kFewestRowsToTell = 3;

using Titles = std::vector<ColumnTitle>;

bool is_in_given_language(const ColumnTitle& title, const ReadOptions& options) {
  return may_be_same_language(title.language, normal_language(options.source_language)) ||
         may_be_same_language(title.language, normal_language(options.target_language));
}

// Codes are mostly written all in small letters or all in capitals, and sentences such as "No" and "Ja" are not.
bool has_one_case(const ColumnTitle& title) {
  return title.text == utf8::to_lower(title.text) || title.text == utf8::to_upper(title.text);
}

// "English" and "Englisch" mean the same, so they are a word and its translation.
template <typename Test>
size_t count_meanings(const Titles& titles, const Test& counts) {
  std::set<std::pair<ColumnTitle::Role, std::string>> meanings;
  for (const ColumnTitle& title : titles) {
    if (title.has_meaning() && counts(title)) meanings.emplace(title.role, title.language);
  }
  return meanings.size();
}

bool has_named_column(const Titles& titles, const ReadOptions& options) {
  return std::ranges::any_of(titles, [&](const ColumnTitle& title) {
    return utf8::has_letters(title.text) &&
           (is_title_of(title, options.source_column) || is_title_of(title, options.target_column));
  });
}

// Its words alone show it: two titles, of which one is beyond doubt. Below other rows, few codes are.
bool is_plainly_header(const Titles& titles, bool is_first, const ReadOptions& options) {
  const auto is_given = [&](const ColumnTitle& title) { return is_in_given_language(title, options); };
  const auto is_possible = [](const ColumnTitle& title) { return !title.is_doubtful || has_one_case(title); };
  const auto is_firm = [&](const ColumnTitle& title) {
    return !title.is_code || title.language == "en" || (is_first && !title.is_doubtful && has_one_case(title));
  };
  return has_named_column(titles, options) || count_meanings(titles, is_given) >= 2 ||
         (count_meanings(titles, is_firm) >= 1 && count_meanings(titles, is_possible) >= 2);
}

// Less is enough where the row can hardly be text. "Translation" alone never is: taken wrongly, it would turn the
// corpus round.
bool has_telling_title(const Titles& titles, bool is_above_sentences, const ReadOptions& options) {
  const size_t meaningful = std::ranges::count_if(titles, &ColumnTitle::has_meaning);
  if (meaningful > 1 && count_meanings(titles, [](const ColumnTitle&) { return true; }) == 1) return false;
  const bool is_unlike_text = is_above_sentences || std::ranges::any_of(titles, &ColumnTitle::is_aside);
  if (is_unlike_text && count_meanings(titles, has_one_case) >= 2) return true;
  return std::ranges::any_of(titles, [&](const ColumnTitle& title) {
    if (title.language.empty()) return title.role == ColumnTitle::Role::kSource && is_unlike_text;
    const bool is_expected = title.language == "en" || is_in_given_language(title, options);
    return title.is_code ? is_unlike_text && is_expected && has_one_case(title) : is_unlike_text || is_expected;
  });
}

// Numbers don't start with a word, or as an index with nothing.
bool has_title_above_numbers(const TableRow& row, const std::vector<ColumnContent>& below) {
  for (size_t i = 0; i < below.size(); ++i) {
    if (below[i].kind == ColumnContent::Kind::kNumbers &&
        (utf8::has_letters(row.cell(i)) || (i == 0 && row.cell(i).empty())))
      return std::ranges::any_of(below, &ColumnContent::is_text);
  }
  return false;
}

// Such as text_a and text_b.
bool has_field_names(const TableRow& row) {
  const auto is_field_name = [](const std::string& cell) {
    return cell.find('_') != std::string::npos && cell.find(' ') == std::string::npos;
  };
  return row.cell(0) != row.cell(1) && std::ranges::all_of(row.cells, is_field_name);
}

// It is unlike the rows below it.
bool stands_out_as_header(const TableRow& row, std::span<const TableRow> rest, const ReadOptions& options) {
  if (!std::ranges::all_of(row.cells, is_short_phrase)) return false;
  const size_t tried = rest.size() < kFewestRowsToTell ? 0 : std::min(rest.size(), kRowsTriedBelowHeader);
  const auto below = survey_columns(rest.first(tried), row.cells.size());
  const bool is_above_sentences = std::ranges::count(below, ColumnContent::Kind::kSentences, &ColumnContent::kind) > 0;
  return has_title_above_numbers(row, below) || (is_above_sentences && has_field_names(row)) ||
         has_telling_title(read_titles(row.cells, options), is_above_sentences, options);
}

}  // namespace

std::optional<size_t> find_header(std::span<const TableRow> rows, const ReadOptions& options) {
  std::optional<size_t> first;
  for (size_t i = 0; i < std::min(rows.size(), kMostRowsAboveHeader + 1); ++i) {
    if (rows[i].filled_cells() < 2) continue;
    if (!first) first = i;
    if (is_plainly_header(read_titles(rows[i].cells, options), i == first, options)) return i;
    if (std::ranges::none_of(rows[i].cells, is_short_phrase)) break;  // The pairs have begun.
  }
  return first && stands_out_as_header(rows[*first], rows.subspan(*first + 1), options) ? first : std::nullopt;
}

}  // namespace nmt
