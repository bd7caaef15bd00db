#include "io/column_contents.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/utf8.h"
#include "io/languages.h"

namespace nmt {
namespace {

using ContentKind = ColumnContent::Kind;

constexpr size_t kLongestPhrase = 60;  // Bytes.
constexpr size_t kWordsOfASentence = 4;
constexpr size_t kUnspacedLettersOfASentence = 8;
constexpr size_t kBytesWeighed = 200;  // Of a cell.
constexpr size_t kMostLabels = 50;

bool is_identifier(std::string_view text) {
  const auto is_visible_ascii = [](char letter) { return letter > ' ' && letter <= '~'; };
  const auto is_joint = [](char first, char second) {
    return (first == '.' && std::isalnum(second) != 0) || (std::islower(first) != 0 && std::isupper(second) != 0);
  };
  if (!std::ranges::all_of(text, is_visible_ascii)) return false;
  return text.find_first_of("0123456789_/\\@") != std::string_view::npos ||
         std::ranges::adjacent_find(text, is_joint) != text.end();
}

struct CellCounts {
  size_t filled = 0;
  size_t numbers = 0;
  size_t identifiers = 0;
  size_t phrases = 0;
  size_t names = 0;
  size_t sentences = 0;
  std::set<std::string_view> values;

  void add(std::string_view cell) {
    if (cell.empty()) return;
    ++filled;
    values.insert(cell);
    cell = utf8::trim(cell).substr(0, kBytesWeighed);
    const std::u32string letters = utf8::decode(cell);
    const auto words = utf8::split_on_space(letters);
    const bool is_phrase = is_short_phrase(cell);
    const bool is_name = is_phrase && std::ranges::all_of(words, [](std::u32string_view word) {
                           return u_isupper(static_cast<UChar32>(word.front())) != 0;
                         });
    const bool is_number = !utf8::has_letters(cell);
    const bool is_long =
        words.size() >= kWordsOfASentence ||
        static_cast<size_t>(std::ranges::count_if(letters, is_written_without_spaces)) >= kUnspacedLettersOfASentence;
    numbers += is_number ? 1 : 0;
    identifiers += is_number || is_identifier(cell) ? 1 : 0;
    phrases += is_phrase ? 1 : 0;
    names += is_name ? 1 : 0;
    sentences += is_long && !is_name ? 1 : 0;
  }

  bool nearly_all(size_t count) const { return count * 10 >= filled * 9; }

  ContentKind kind() const {
    using enum ColumnContent::Kind;
    if (filled == 0) return kEmpty;
    if (nearly_all(numbers)) return kNumbers;
    if (nearly_all(identifiers)) return kIdentifiers;
    if (nearly_all(names)) return kNames;
    return sentences * 2 >= filled ? kSentences : kTerms;
  }

  bool has_few_short_values() const { return values.size() <= kMostLabels && nearly_all(phrases); }

  // Rows that repeat are no sign of it, so it is judged beside the most varied text.
  bool has_labels(size_t most_values) const {
    if (!has_few_short_values() || values.size() * 3 > filled) return false;
    return values.size() * (values.size() == 1 ? 3 : 10) <= most_values;
  }
};

}  // namespace

bool is_short_phrase(std::string_view text) {
  if (text.size() > kLongestPhrase) return false;
  const std::u32string letters = utf8::decode(utf8::trim(text));
  return letters.empty() || (utf8::split_on_space(letters).size() <= kWordsOfASentence &&
                             u_hasBinaryProperty(static_cast<UChar32>(letters.back()), UCHAR_S_TERM) == 0);
}

std::vector<ColumnContent> survey_columns(std::span<const TableRow> rows, size_t columns) {
  std::vector<CellCounts> counts(columns);
  for (const TableRow& row : rows) {
    for (size_t i = 0; row.is_sound && i < std::min(columns, row.cells.size()); ++i) counts[i].add(row.cells[i]);
  }
  std::vector<ColumnContent> contents(columns);
  size_t most_values = 0;
  for (size_t i = 0; i < columns; ++i) {
    contents[i].kind = counts[i].kind();
    if (contents[i].kind >= ContentKind::kIdentifiers) most_values = std::max(most_values, counts[i].values.size());
  }
  for (size_t i = 0; i < columns; ++i) {
    if (counts[i].has_few_short_values()) contents[i].labels = {counts[i].values.begin(), counts[i].values.end()};
    if (contents[i].kind >= ContentKind::kIdentifiers && counts[i].has_labels(most_values))
      contents[i].kind = ContentKind::kLabels;
  }
  // Words such as MP3 and B12 are identifiers only beside other text.
  if (std::ranges::none_of(contents, &ColumnContent::is_text)) {
    for (ColumnContent& content : contents) {
      if (content.kind == ContentKind::kIdentifiers) content.kind = ContentKind::kTerms;
    }
  }
  return contents;
}

}  // namespace nmt
