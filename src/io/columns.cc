#include "io/columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <ranges>
#include <regex>

#include "base/error.h"
#include "base/nearest_name.h"
#include "base/utf8.h"
#include "io/languages.h"
#include "io/tmx_parser.h"

namespace nmt {
namespace {

constexpr size_t kMostColumns = 100;
constexpr const char* kColumnKeys =
    "data.source_column and data.target_column (for init, --source_column and --target_column)";

// What a column's title stands for: a language's code or a role. Empty if the cell reads like text.
std::string meaning_of_title(const std::string& cell, const std::string& locale) {
  static const std::regex kRole(
      "(source|target|src|tgt|trg|original|translation|translated|reference|input|output)"
      "([ _-]?(text|sentence|segment|language))?([ _(-]+[a-z]{2}([_-][a-z]{2})?\\)?)?",
      std::regex::icase);
  static const std::regex kLanguage(R"(([^ _(-]+)([_-][a-z]{2,4}| ?\([^)]*\)|[ _](text|sentence|translation))?)",
                                    std::regex::icase);
  constexpr size_t kLongestTitle = 40;
  const std::string title(utf8::trim(cell));
  std::smatch parts;
  if (title.size() > kLongestTitle || !utf8::is_valid(title)) return "";
  if (std::regex_match(title, parts, kRole)) return parts[1];
  return std::regex_match(title, parts, kLanguage) ? language_named(parts.str(1), locale) : "";
}

// For each title. "Englisch" is one beside "Deutsch". Beside "English" it is a translation.
std::vector<std::string> meanings_of(const std::vector<std::string>& titles) {
  std::vector<std::string> meanings;
  for (const std::string& title : titles | std::views::take(kMostColumns))
    meanings.push_back(ascii_lowercase(meaning_of_title(title, "en")));
  const auto known = std::ranges::find(meanings, 2, &std::string::size);
  const std::string locale = known != meanings.end() ? *known : "";
  for (size_t i = 0; i < meanings.size() && !locale.empty(); ++i) {
    if (meanings[i].empty()) meanings[i] = ascii_lowercase(meaning_of_title(titles[i], locale));
  }
  return meanings;
}

std::optional<size_t> column_number(const std::string& given, size_t columns) {
  size_t number = 0;
  const auto parsed = std::from_chars(given.data(), given.data() + given.size(), number);
  return parsed.ptr == given.data() + given.size() && number >= 1 && number <= columns ? std::optional(number - 1)
                                                                                       : std::nullopt;
}

template <typename Test>
std::optional<size_t> the_only(const std::vector<std::string>& texts, const Test& test) {
  if (std::ranges::count_if(texts, test) != 1) return std::nullopt;
  return std::ranges::find_if(texts, test) - texts.begin();
}

std::optional<size_t> column_titled(const std::string& given, const std::vector<std::string>& titles) {
  return the_only(titles, [&](const std::string& title) {
    return !given.empty() && normal_language(std::string(utf8::trim(title))) == normal_language(given);
  });
}

bool is_source_role(const std::string& meaning) {
  return meaning == "source" || meaning == "src" || meaning == "original" || meaning == "input";
}
bool is_target_role(const std::string& meaning) { return meaning.size() > 2 && !is_source_role(meaning); }
bool is_language(const std::string& meaning) { return meaning.size() == 2; }

}  // namespace

bool are_titles(const std::string& source, const std::string& target) {
  const std::vector<std::string> meanings = meanings_of({source, target});
  return !meanings[0].empty() && !meanings[1].empty() && meanings[0] != meanings[1];
}

bool is_header(const std::vector<std::string>& cells, const ReadOptions& options) {
  if (column_titled(options.source_column, cells) && !column_number(options.source_column, cells.size())) return true;
  if (column_titled(options.source_language, cells) && column_titled(options.target_language, cells)) return true;
  std::vector<std::string> meanings = meanings_of(cells);
  std::erase(meanings, "");
  return !meanings.empty() && std::ranges::count(meanings, meanings.front()) < std::ssize(meanings);
}

Columns choose_columns(const std::vector<std::string>& titles, const ReadOptions& options, const Path& file,
                       bool are_ordered) {
  std::vector<std::string> meanings = meanings_of(titles);
  meanings.resize(titles.size());
  // Beside two others, "id" is a number and not Indonesian.
  if (const auto id = column_titled("id", titles);
      id && titles.size() > 2 && options.source_language != "id" && options.target_language != "id")
    meanings[*id].clear();
  const auto find = [&](const std::string& column, const std::string& language, bool (*has_role)(const std::string&)) {
    if (!column.empty())
      return column_titled(column, titles) ? column_titled(column, titles) : column_number(column, titles.size());
    if (const auto exact = column_titled(language, titles)) return exact;
    const std::string code = without_region(normal_language(language));
    const auto by_language =
        the_only(meanings, [&](const std::string& meaning) { return !code.empty() && meaning == code; });
    return by_language ? by_language : the_only(meanings, has_role);
  };
  auto source = find(options.source_column, options.source_language, is_source_role);
  auto target = find(options.target_column, options.target_language, is_target_role);
  std::vector<size_t> others;
  for (size_t i = 0; i < meanings.size(); ++i) {
    if (is_language(meanings[i]) && i != source && i != target) others.push_back(i);
  }
  const bool may_guess_source = !source && options.source_column.empty() && options.source_language.empty();
  const bool may_guess_target = !target && options.target_column.empty() && options.target_language.empty();
  if (may_guess_source && (target ? others.size() == 1 : are_ordered && others.size() == 2)) source = others.front();
  if (may_guess_target && source && !others.empty() && others.size() == (others.front() == source ? 2 : 1))
    target = others.back();
  if (!source || !target || source == target) {
    throw UserError("it is unclear which of the columns of '{}' are the source and the target. Set {} to two of: {}.",
                    file.string(), kColumnKeys,
                    fmt::join(titles | std::views::take(kMostColumns) |
                                  std::views::transform([](const std::string& title) { return title.substr(0, 40); }),
                              ", "));
  }
  const auto language = [&](size_t column) { return is_language(meanings[column]) ? meanings[column] : ""; };
  return {*source, *target, language(*source), language(*target)};
}

Columns choose_columns_by_number(const std::vector<bool>& is_used, const ReadOptions& options, const Path& file) {
  std::vector<size_t> used;
  for (size_t i = 0; i < is_used.size(); ++i) {
    if (is_used[i]) used.push_back(i);
  }
  if (options.source_column.empty() && used.size() == 2) return {used[0], used[1]};
  const auto source = column_number(options.source_column, is_used.size());
  const auto target = column_number(options.target_column, is_used.size());
  if (source && target) return {*source, *target};
  throw UserError(
      "'{}' has {} columns, and no header that says which are the source and the target. Set {} to their titles, or to "
      "their numbers from 1.",
      file.string(), used.size(), kColumnKeys);
}

std::string on_one_line(std::string_view text) {
  std::string line;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of("\r\n\t", start), text.size());
    const std::string_view part = utf8::trim(text.substr(start, end - start));
    if (!part.empty()) line.append(line.empty() ? "" : " ").append(part);
    start = end + 1;
  }
  return line;
}

}  // namespace nmt
