#include "io/pair_reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/languages.h"
#include "io/memory_reader.h"
#include "io/table_reader.h"
#include "io/tsv_rows.h"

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

// Two files with one sentence a line.
class ParallelLines : public FormatReader {
 public:
  explicit ParallelLines(const ParallelFiles& files)
      : sources_(files.source), targets_(files.target), reading_(files.reading) {}

  bool next(TextPair& pair) override {
    pair.has_two_columns = true;
    const bool has_source = read_line(sources_, pair.source);
    const bool has_target = read_line(targets_, pair.target);
    if (has_source && has_target) return true;
    if (reading_.may_be_uneven && std::min(sources_.lines_read(), targets_.lines_read()) > 0) {
      (has_source ? pair.target : pair.source).clear();
      return has_source || has_target;
    }
    bool surplus_is_blank =
        (!has_source || utf8::is_blank(pair.source)) && (!has_target || utf8::is_blank(pair.target));
    for (LineReader* reader : {&sources_, &targets_}) surplus_is_blank = rest_is_blank(*reader) && surplus_is_blank;
    require_parallel(sources_.path(), sources_.lines_read(), targets_.path(), targets_.lines_read(), surplus_is_blank);
    return false;
  }

  int64_t line() const override { return sources_.lines_read(); }
  std::pair<std::string, std::string> languages() const override { return {}; }

 private:
  bool read_line(LineReader& reader, std::string& line) const {
    while (reader.next(line)) {
      if (!reading_.skips_blank_lines || !utf8::is_blank(line)) return true;
    }
    return false;
  }

  LineReader sources_;
  LineReader targets_;
  ReadOptions reading_;
};

std::unique_ptr<FormatReader> pairs_in(const ParallelFiles& files) {
  if (files.is_memory()) return std::make_unique<MemoryReader>(files.source, files.reading);
  if (files.is_one_file()) return std::make_unique<TableReader>(files.source, files.reading);
  refuse_columns_as_sides(files);
  return std::make_unique<ParallelLines>(files);
}

}  // namespace

PairReader::PairReader(const ParallelFiles& files) : format_(pairs_in(files)), path_(files.source) {}

bool PairReader::next(TextPair& pair) {
  if (!format_->next(pair)) {
    require_lines(path_, pairs_);
    return false;
  }
  ++pairs_;
  return true;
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
    with_columns += split_at_tabs(line, 0).cells.size() == 2 ? 1 : 0;
  if (with_columns * 2 <= reader.lines_read()) return;
  throw UserError(
      "'{}' is named for both sides, but its lines have two columns with a tab between them. To read those as source "
      "and target, let its name end in .tsv.",
      files.source.string());
}

std::pair<std::string, std::string> languages_of(const ParallelFiles& files) {
  const ReadOptions& given = files.reading;
  if (!given.source_language.empty() && !given.target_language.empty())
    return {given.source_language, given.target_language};
  std::pair<std::string, std::string> found = {language_of_file(files.source), language_of_file(files.target)};
  if (files.is_one_file() && !is_pipe(files.source)) {
    const std::unique_ptr<FormatReader> pairs = pairs_in(files);
    TextPair first;
    pairs->next(first);
    found = pairs->languages();
    if (files.is_memory()) return found;
  }
  return {given.source_language.empty() ? found.first : given.source_language,
          given.target_language.empty() ? found.second : given.target_language};
}

}  // namespace nmt
