#pragma once

#include "io/columns.h"
#include "io/line_reader.h"

namespace nmt {

// The pairs of a JSON Lines file, whose objects are like {"translation": {"de": "...", "en": "..."}} or flat.
class JsonlReader {
 public:
  JsonlReader(const Path& path, ReadOptions options)
      : lines_(path, LineReader::Content::kOther), options_(std::move(options)) {}

  // A side that an object lacks is empty. Refuses a line that is no object.
  bool next(TextPair& pair);

  int64_t line() const { return lines_.lines_read(); }
  const Columns& columns() const { return columns_; }  // Once a pair has been read.

 private:
  LineReader lines_;
  ReadOptions options_;
  std::vector<std::string> keys_;  // Those of the first object.
  Columns columns_;
};

}  // namespace nmt
