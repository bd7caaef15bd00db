#pragma once

#include <cstdint>
#include <utility>

#include "io/text_pair.h"

namespace nmt {

// The pairs of a corpus in one format.
class FormatReader {
 public:
  virtual ~FormatReader() = default;

  virtual bool next(TextPair& pair) = 0;
  // Where the last pair started.
  virtual int64_t line() const = 0;
  // Its TranslationUnit::context.
  virtual std::string context() const { return ""; }
  // The codes of the source's and the target's, as the file names them, once a pair has been read. They may be empty.
  virtual std::pair<std::string, std::string> languages() const = 0;
};

}  // namespace nmt
