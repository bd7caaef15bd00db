#pragma once

#include <optional>

#include "base/line_reader.h"
#include "config/config.h"
#include "text/tmx_reader.h"

namespace nmt {

struct TextPair {
  std::string source;
  std::string target;
  bool has_two_columns = true;  // Otherwise `source` is the whole line of a tab-separated file.
};

TextPair split_columns(std::string_view line);

// Reads parallel text. Blank lines by which one side runs past the other are no pairs; any other difference in
// length is refused when the end is reached, as is an empty file.
class PairReader {
 public:
  explicit PairReader(const ParallelFiles& files);

  bool next(TextPair& pair);
  int64_t line() const { return pairs_; }

 private:
  void check_ends(LineReader& sources, bool surplus_is_blank);

  std::optional<TmxReader> memory_;
  std::optional<LineReader> sources_;
  std::optional<LineReader> targets_;
  int64_t pairs_ = 0;
};

// Evens out two files that were read whole, by the same rule.
void make_parallel(const Path& first, std::vector<std::string>& first_lines, const Path& second,
                   std::vector<std::string>& second_lines);

// `section` is "train" or "eval".
[[noreturn]] void refuse_columns(const Path& file, int64_t line, std::string_view section);

}  // namespace nmt
