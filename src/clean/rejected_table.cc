#include "clean/rejected_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "base/utf8.h"

namespace nmt {
namespace {

bool starts_a_formula(std::u32string_view text) {
  const auto first =
      std::ranges::find_if(text, [](char32_t letter) { return !utf8::is_space(letter) && letter != U'"'; });
  return first != text.end() && std::u32string_view(U"=+-@＝＋－＠").find(*first) != std::u32string_view::npos;
}

}  // namespace

std::string spreadsheet_cell(std::string_view text) {
  std::u32string letters = utf8::decode(text);
  std::ranges::replace_if(
      letters,
      [](char32_t letter) {
        return letter < U' ' || letter == U'\u0085' || letter == U'\u2028' || letter == U'\u2029';
      },
      U' ');
  if (starts_a_formula(letters)) letters.insert(0, U"'");
  bool needs_quotes = letters.starts_with(U'"');
  // LibreOffice also splits at these, unless it is told otherwise.
  for (size_t at = letters.find_first_of(U",;"); at != std::u32string::npos && !needs_quotes;
       at = letters.find_first_of(U",;", at + 1))
    needs_quotes = starts_a_formula(std::u32string_view(letters).substr(at + 1));
  const std::string cell = utf8::encode(letters);
  return needs_quotes ? '"' + utf8::replace_all(cell, "\"", "\"\"") + '"' : cell;
}

void RejectedTable::add(const Path& corpus, const Row& row, Fault fault) {
  unwritten_ +=
      fmt::format("{}\t{}\t{}\t{}\t{}\n", spreadsheet_cell(corpus.string()), row.line, words_for(fault).reason,
                  spreadsheet_cell(row.pair.source), spreadsheet_cell(row.pair.target));
  if (std::ssize(unwritten_) > kMiB) file_.write(std::exchange(unwritten_, {}));
}

void RejectedTable::finish() {
  file_.write(std::exchange(unwritten_, {}));
  file_.sync();
}

}  // namespace nmt
