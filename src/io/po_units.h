#pragma once

#include <deque>

#include "io/po_entries.h"

namespace nmt {

// The messages of a PO file, as pairs.
class PoUnits : public UnitSource {
 public:
  explicit PoUnits(const Path& path) : entries_(path) {}

  bool next(TranslationUnit& unit) override;
  // Unless the header names another, it is English, as gettext expects.
  std::string source_language() const override {
    const std::string& named = entries_.header().source_language;
    return named != kUnnamedLanguage ? named : "en";
  }

 private:
  void add_units(const PoEntry& entry, int64_t line);

  PoEntries entries_;
  std::deque<TranslationUnit> ready_;
};

}  // namespace nmt
