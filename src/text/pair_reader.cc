#include "text/pair_reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "base/utf8.h"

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

bool rest_is_blank(LineReader& reader) {
  bool blank = true;
  for (std::string line; reader.next(line);) blank = blank && utf8::is_blank(line);
  return blank;
}

}  // namespace

TextPair split_columns(std::string_view line) {
  const size_t tab = line.find('\t');
  if (tab == std::string_view::npos) return {std::string(line), "", utf8::is_blank(line)};
  std::string_view rest = line.substr(tab + 1);
  rest = rest.substr(0, rest.find_last_not_of('\t') + 1);  // Spreadsheets leave empty columns at the end.
  if (rest.find('\t') != std::string_view::npos) return {std::string(line), "", false};
  return {std::string(line.substr(0, tab)), std::string(rest)};
}

PairReader::PairReader(const ParallelFiles& files) {
  if (files.is_tmx()) {
    memory_.emplace(files.source, files.tmx);
    return;
  }
  sources_.emplace(files.source);
  if (!files.is_one_file()) targets_.emplace(files.target);
}

bool PairReader::next(TextPair& pair) {
  pair.has_two_columns = true;
  if (memory_ && !memory_->next(pair.source, pair.target)) return false;
  if (sources_) {
    const bool has_source = sources_->next(pair.source);
    const bool has_target = targets_ ? targets_->next(pair.target) : has_source;
    if (!has_source || !has_target) {
      check_ends(*sources_,
                 (!has_source || utf8::is_blank(pair.source)) && (!has_target || utf8::is_blank(pair.target)));
      return false;
    }
    if (!targets_) pair = split_columns(pair.source);
  }
  ++pairs_;
  return true;
}

void PairReader::check_ends(LineReader& sources, bool surplus_is_blank) {
  if (!targets_) return require_lines(sources.path(), pairs_);
  for (LineReader* reader : {&sources, &*targets_}) surplus_is_blank = rest_is_blank(*reader) && surplus_is_blank;
  require_parallel(sources.path(), sources.lines_read(), targets_->path(), targets_->lines_read(), surplus_is_blank);
}

void make_parallel(const Path& first, std::vector<std::string>& first_lines, const Path& second,
                   std::vector<std::string>& second_lines) {
  auto& longer = first_lines.size() > second_lines.size() ? first_lines : second_lines;
  const auto surplus = longer.begin() + std::min(std::ssize(first_lines), std::ssize(second_lines));
  require_parallel(first, std::ssize(first_lines), second, std::ssize(second_lines),
                   std::all_of(surplus, longer.end(), utf8::is_blank));
  longer.erase(surplus, longer.end());
}

void refuse_columns(const Path& file, int64_t line, std::string_view section) {
  throw UserError(
      "'{}', line {}: not two columns with one tab between them. A TMX file's name must end in .tmx. If the "
      "translations are in a file of their own, set "
      "data.{}_labels_file. Otherwise keep just the source and target columns, as 'cut -f1,2' does.",
      file.string(), line, section);
}

}  // namespace nmt
