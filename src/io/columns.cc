#include "io/columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "io/languages.h"

namespace nmt {
namespace {

using ColumnKind = ColumnContent::Kind;
using ColumnRole = ColumnTitle::Role;
using ColumnList = std::vector<size_t>;

constexpr size_t kMostColumnsListed = 30;
constexpr size_t kRowsToJudgeBy = 10;

// One of the two columns that are looked for.
struct WantedColumn {
  ColumnRole role;
  std::string language;  // As the user names it.
  std::optional<size_t> column;
};

std::string start_of_cell(const std::string& text) { return utf8::abridged(text, 30); }

class ColumnChooser {
 public:
  ColumnChooser(TableOutline table, const ReadOptions& options)
      : table_(std::move(table)),
        options_(options),
        source_{ColumnRole::kSource, normal_language(options.source_language)},
        target_{ColumnRole::kTarget, normal_language(options.target_language)} {}

  ColumnChoice choose() {
    drop_false_languages();
    if (take_named_columns()) return choice();
    take_languages_from_labels();
    for (WantedColumn* side : {&source_, &target_}) find_by_language(*side);
    for (WantedColumn* side : {&source_, &target_}) find_by_role(*side);
    if (!source_.column && !target_.column) find_by_order();
    for (WantedColumn* side : {&source_, &target_}) find_by_elimination(*side);
    if (!source_.column || !target_.column) refuse(why_unclear());
    require_like_contents(*source_.column, *target_.column);
    return choice();
  }

 private:
  ColumnTitle& title(size_t column) { return table_.titles[column]; }
  ColumnKind kind(size_t column) const { return table_.contents[column].kind; }

  template <typename Test>
  ColumnList columns_where(const Test& test) const {
    ColumnList found;
    for (size_t column = 0; column < table_.titles.size(); ++column) {
      if (test(column)) found.push_back(column);
    }
    return found;
  }

  // A column that has a title may be empty in the rows that were surveyed.
  template <typename Test>
  ColumnList free_columns_where(const Test& test) {
    return columns_where([&](size_t column) {
      const bool may_be_text =
          table_.contents[column].is_text() || (kind(column) == ColumnKind::kEmpty && title(column).has_meaning());
      return may_be_text && !title(column).is_aside && column != source_.column && column != target_.column &&
             test(column);
    });
  }

  // The free ones that could be a side though nothing says so. Beside sentences in two languages, names are not.
  ColumnList likely_texts() {
    const bool has_sentences =
        columns_where([&](size_t each) { return kind(each) == ColumnKind::kSentences; }).size() > 1;
    return free_columns_where([&](size_t column) { return !has_sentences || kind(column) != ColumnKind::kNames; });
  }

  bool is_given(const std::string& language) const {
    return may_be_same_language(language, source_.language) || may_be_same_language(language, target_.language);
  }

  bool contradicts(const WantedColumn& side, size_t column) {
    return !side.language.empty() && !title(column).language.empty() &&
           !may_be_same_language(side.language, title(column).language);
  }

  // A heading such as "No" is a language only above sentences, or if the user names that. Keys may be sentences too.
  void drop_false_languages() {
    const size_t meaningful = columns_where([&](size_t column) { return title(column).has_meaning(); }).size();
    for (size_t column = 0; column < table_.titles.size(); ++column) {
      ColumnTitle& each = title(column);
      if (!each.is_heading || is_given(each.language)) continue;
      if (kind(column) != ColumnKind::kSentences || (each.language == "id" && meaningful > 2))
        each = {.text = each.text, .is_aside = true};
    }
  }

  std::optional<size_t> column_named(const std::string& given) {
    const auto is_whole_title = [&](size_t each) {
      return normal_language(title(each).text) == normal_language(given);
    };
    ColumnList found = columns_where(is_whole_title);
    if (found.empty()) found = columns_where([&](size_t column) { return is_title_of(title(column), given); });
    if (found.size() == 1) return found.front();
    size_t number = 0;
    const auto parsed = std::from_chars(given.data(), given.data() + given.size(), number);
    const bool is_number = parsed.ptr == given.data() + given.size() && number >= 1 && number <= table_.titles.size();
    return is_number ? std::optional(number - 1) : std::nullopt;
  }

  // The same keys serve all the files of a run, of which some may be plain pairs.
  bool take_named_columns() {
    if (options_.source_column.empty()) return false;
    const auto source = column_named(options_.source_column);
    const auto target = column_named(options_.target_column);
    if ((!source || !target) && !table_.has_header && used_columns().size() == 2) {
      log::warning_once(fmt::format("'{}' has no columns '{}' and '{}', so its two columns are read as they stand.",
                                    table_.file.string(), options_.source_column, options_.target_column));
      return false;
    }
    if (!source || !target)
      refuse(fmt::format("has no one column '{}'", source ? options_.target_column : options_.source_column));
    if (source == target) refuse("can't have one column as both the source and the target");
    if (contradicts(source_, *source) && may_be_same_language(title(*source).language, target_.language))
      refuse(fmt::format("has the target's language, {}, in the column that is named as the source", target_.language));
    if (contradicts(target_, *target) && may_be_same_language(title(*target).language, source_.language))
      refuse(fmt::format("has the source's language, {}, in the column that is named as the target", source_.language));
    source_.column = source;
    target_.column = target;
    return true;
  }

  // A column such as source_language names the language of the text that has its role.
  void take_languages_from_labels() {
    for (const ColumnRole role : {ColumnRole::kSource, ColumnRole::kTarget}) {
      const ColumnList all = columns_where([&](size_t column) { return title(column).role == role; });
      if (all.size() != 2) continue;
      for (const auto& [labelled, text] : {std::pair{all[0], all[1]}, {all[1], all[0]}}) {
        const std::vector<std::string> languages = languages_in_cells(labelled);
        if (languages.empty() || !title(text).language.empty()) continue;
        const auto is_like_first = [&](const std::string& each) {
          return may_be_same_language(each, languages.front());
        };
        if (!std::ranges::all_of(languages, is_like_first))
          refuse(
              fmt::format("has rows of several languages, by its column '{}'. Give each pair of languages a file, or "
                          "name the columns to take all the rows",
                          start_of_cell(title(labelled).text)));
        title(text).language = languages.front();
        title(labelled).is_aside = true;
        break;
      }
    }
  }

  // Empty unless each of its cells names one.
  std::vector<std::string> languages_in_cells(size_t column) const {
    std::vector<std::string> languages;
    for (const ColumnTitle& cell : read_titles(table_.contents[column].labels, options_)) {
      if (cell.language.empty()) return {};
      languages.push_back(cell.language);
    }
    return languages;
  }

  // An exact match wins, and a column that is exactly in the other side's language is left to that.
  void find_by_language(WantedColumn& side) {
    const std::string& other = (&side == &source_ ? target_ : source_).language;
    if (side.language.empty()) return;
    ColumnList found = free_columns_where([&](size_t column) { return title(column).language == side.language; });
    if (found.empty()) {
      found = free_columns_where([&](size_t column) {
        return title(column).language != other && may_be_same_language(title(column).language, side.language);
      });
    }
    if (found.size() > 1) narrow(found, [&](size_t column) { return title(column).role == side.role; });
    if (found.size() > 1 && side.language != other) refuse(fmt::format("has several columns in '{}'", side.language));
    if (found.size() == 1) side.column = found.front();
  }

  // Keeps those that pass, if any do.
  template <typename Test>
  static void narrow(ColumnList& columns, const Test& test) {
    if (std::ranges::any_of(columns, test)) std::erase_if(columns, [&](size_t column) { return !test(column); });
  }

  void find_by_role(WantedColumn& side) {
    if (side.column) return;
    ColumnList found = free_columns_where(
        [&](size_t column) { return title(column).role == side.role && !contradicts(side, column); });
    narrow(found, [&](size_t column) { return !title(column).is_nested; });
    if (found.size() == 1) side.column = found.front();
  }

  ColumnList used_columns() const {
    return columns_where([&](size_t column) { return kind(column) != ColumnKind::kEmpty; });
  }

  // Two bare columns say too little to be doubted if there are few rows, or if neither has words, as at the start of a
  // sorted corpus. One side may repeat, as in a list of candidates to score.
  bool are_two_bare_columns() const {
    if (table_.has_header || used_columns().size() != 2) return false;
    const auto has_words = [&](size_t column) { return kind(column) >= ColumnKind::kLabels; };
    return table_.rows < kRowsToJudgeBy || std::ranges::all_of(used_columns(), has_words) ||
           std::ranges::none_of(table_.contents, &ColumnContent::is_text);
  }

  // The left of two is the source.
  void find_by_order() {
    if (!table_.is_ordered) return;
    ColumnList found = free_columns_where([&](size_t column) { return !title(column).language.empty(); });
    if (found.size() < 2) found = are_two_bare_columns() ? used_columns() : likely_texts();
    if (found.size() != 2 || contradicts(source_, found[0]) || contradicts(target_, found[1])) return;
    source_.column = found[0];
    target_.column = found[1];
  }

  // Once the other side is known, it is the only other language, or else the only other text.
  void find_by_elimination(WantedColumn& side) {
    if (side.column || (!source_.column && !target_.column)) return;
    ColumnList found;
    if (side.language.empty())
      found = free_columns_where([&](size_t column) { return !title(column).language.empty(); });
    if (found.empty()) found = likely_texts();
    if (found.size() == 1 && !contradicts(side, found.front())) side.column = found.front();
  }

  bool are_alike(size_t a, size_t b) const {
    return table_.rows < kRowsToJudgeBy ||
           std::minmax({kind(a), kind(b)}) != std::pair(ColumnKind::kNames, ColumnKind::kSentences);
  }

  void require_like_contents(size_t source, size_t target) {
    const auto is_spelt_out = [&](size_t column) { return !title(column).language.empty() && !title(column).is_code; };
    if (are_alike(source, target) || (is_spelt_out(source) && is_spelt_out(target))) return;
    refuse("has sentences in one of its two likely columns, but names in the other");
  }

  std::string why_unclear() const {
    for (const WantedColumn* side : {&source_, &target_}) {
      if (!side->column && !side->language.empty() && table_.has_header)
        return fmt::format("has no column of text that is known to be in '{}'", side->language);
    }
    if (std::ranges::count_if(table_.contents, &ColumnContent::is_text) < 2) return "has no two columns of text";
    return table_.has_header
               ? "leaves it unclear which columns are the source and the target"
               : fmt::format("has {} columns, and no header that says which are the source and the target",
                             used_columns().size());
  }

  [[noreturn]] void refuse(const std::string& reason) {
    std::vector<std::string> choices;
    for (size_t column = 0; column < table_.titles.size() && choices.size() < kMostColumnsListed; ++column) {
      const std::string& text = title(column).text;
      if (text.empty() && kind(column) == ColumnKind::kEmpty) continue;
      choices.push_back(text.empty() ? fmt::format("{} ({})", column + 1, start_of_cell(table_.examples[column]))
                                     : start_of_cell(text));
    }
    throw UserError(
        "'{}' {}. Set data.source_column and data.target_column (for init, --source_column and --target_column) to two "
        "of: {}.",
        table_.file.string(), reason, fmt::join(choices, ", "));
  }

  ColumnChoice choice() {
    const size_t source = source_.column.value_or(0);
    const size_t target = target_.column.value_or(1);
    auto [from, to] = shortest_codes(title(source).language, title(target).language);
    return {source, target, std::move(from), std::move(to)};
  }

  TableOutline table_;
  const ReadOptions& options_;
  WantedColumn source_;
  WantedColumn target_;
};

}  // namespace

bool is_title_of(const ColumnTitle& title, const std::string& given) {
  if (given.empty() || title.text.size() < given.size()) return false;
  const std::string text = normal_language(title.text);
  return text == normal_language(given) || text.ends_with("." + normal_language(given));
}

ColumnChoice choose_columns(TableOutline table, const ReadOptions& options) {
  return ColumnChooser(std::move(table), options).choose();
}

}  // namespace nmt
