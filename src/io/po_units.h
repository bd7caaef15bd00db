#pragma once

#include <deque>

#include "io/line_reader.h"
#include "io/po_entry.h"
#include "io/translation_unit.h"

namespace nmt {

// The messages of a gettext PO file, or of several that were joined.
class PoUnits : public UnitSource {
 public:
  explicit PoUnits(const Path& path) : lines_(path, LineReader::Content::kOther) {}

  bool next(TranslationUnit& unit) override;
  // Unless the header names another, it is English, as gettext expects.
  std::string source_language() const override {
    return header_.source_language != kUnnamedLanguage ? header_.source_language : "en";
  }

 private:
  struct Header {
    std::string source_language = kUnnamedLanguage;
    std::string target_language = kUnnamedLanguage;
    std::string encoding;  // Empty for UTF-8.
    int singular_form = 0;
    int plural_form = 1;
  };
  struct EntryText {
    std::string text;
    int64_t line = 0;
  };

  bool next_entry_text(EntryText& entry);
  PoEntry parse(const std::string& text);
  void read_header(const PoEntry& entry);
  void add_units(const PoEntry& entry, int64_t line);

  LineReader lines_;
  std::optional<std::string> next_line_;  // The first of the next entry.
  PoEntryParser parser_;
  Header header_;
  std::deque<TranslationUnit> ready_;
};

}  // namespace nmt
