#pragma once

#include <optional>

#include "io/csv_reader.h"
#include "io/jsonl_reader.h"
#include "io/line_reader.h"
#include "io/parallel_files.h"
#include "io/tmx_reader.h"
#include "io/tsv_reader.h"

namespace nmt {

// Reads parallel text. Blank lines by which one side runs past the other are no pairs; any other difference in
// length is refused when the end is reached, as is an empty file.
class PairReader {
 public:
  explicit PairReader(const ParallelFiles& files);

  bool next(TextPair& pair);
  int64_t pairs_read() const { return pairs_; }
  int64_t line() const { return table_ ? table_->line() : csv_ ? csv_->line() : jsonl_ ? jsonl_->line() : pairs_; }
  Columns columns() const {
    return csv_ ? csv_->columns() : jsonl_ ? jsonl_->columns() : Columns();
  }  // Once a pair is read.

 private:
  static bool next_lines(LineReader& sources, LineReader& targets, TextPair& pair);

  std::optional<TmxReader> memory_;
  std::optional<TsvReader> table_;
  std::optional<CsvReader> csv_;
  std::optional<JsonlReader> jsonl_;
  std::optional<LineReader> sources_;
  std::optional<LineReader> targets_;
  Path path_;
  int64_t pairs_ = 0;
};

// Evens out two files that were read whole, by the same rule.
void make_parallel(const Path& first, std::vector<std::string>& first_lines, const Path& second,
                   std::vector<std::string>& second_lines);

// Refuses one file for both sides if its lines have two columns, since each side would be the whole line.
void refuse_columns_as_sides(const ParallelFiles& files);

// `labels` is the key or the option that would name a file of translations.
[[noreturn]] void refuse_columns(const Path& file, int64_t line, std::string_view text, std::string_view labels);

// The codes of its languages: as they are given, or by a file's units or titles, or by the files' names. Empty if
// unknown.
std::pair<std::string, std::string> languages_of(const ParallelFiles& files);

}  // namespace nmt
