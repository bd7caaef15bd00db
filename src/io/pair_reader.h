#pragma once

#include <memory>

#include "io/format_reader.h"
#include "io/line_reader.h"
#include "io/parallel_files.h"
#include "io/table_rows.h"

namespace nmt {

// Reads parallel text. Blank lines by which one side runs past the other are no pairs; any other difference in
// length is refused when the end is reached, as is an empty file.
class PairReader {
 public:
  explicit PairReader(const ParallelFiles& files);

  bool next(TextPair& pair);
  int64_t pairs_read() const { return pairs_; }
  int64_t line() const { return format_->line(); }  // Where the last pair started.
  std::string context() const { return format_->context(); }

 private:
  std::unique_ptr<FormatReader> format_;
  Path path_;
  int64_t pairs_ = 0;
};

// Evens out two files that were read whole, by the same rule.
void make_parallel(const Path& first, std::vector<std::string>& first_lines, const Path& second,
                   std::vector<std::string>& second_lines);

// Refuses one file for both sides if its lines have two columns, since each side would be the whole line.
void refuse_columns_as_sides(const ParallelFiles& files);

// The codes of its languages: as they are given, or by a file's units or titles, or by the files' names. Empty if
// unknown.
std::pair<std::string, std::string> languages_of(const ParallelFiles& files);

}  // namespace nmt
