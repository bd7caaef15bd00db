#pragma once

#include "io/line_reader.h"
#include "io/po_entry.h"
#include "io/translation_unit.h"

namespace nmt {

struct PoHeader {
  std::string source_language = kUnnamedLanguage;
  std::string target_language = kUnnamedLanguage;
  std::string encoding;  // Empty for UTF-8, and where a byte-order mark has told it.
  std::string plural_forms;
};

// Where an entry stands, in lines from 1. Its comments are before these.
struct PoLines {
  int64_t first = 0;
  int64_t first_translation = 0;  // 0 if none starts a line.
  int64_t last = 0;
};

// The entries of a gettext PO file, or of several that were joined.
class PoEntries {
 public:
  explicit PoEntries(const Path& path) : lines_(path, LineReader::Content::kOther) {}

  bool next(PoEntry& entry, PoLines& lines);
  // The last that was read.
  const PoHeader& header() const { return header_; }

 private:
  bool next_entry_text(std::string& text, PoLines& lines);
  PoEntry parse(const std::string& text);

  LineReader lines_;
  std::optional<std::string> next_line_;  // The first of the next entry.
  PoEntryParser parser_;
  PoHeader header_;
};

}  // namespace nmt
