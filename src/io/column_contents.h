#pragma once

#include <span>

#include "io/table_rows.h"

namespace nmt {

// What a column's cells hold, whatever its title says.
struct ColumnContent {
  enum class Kind : uint8_t {
    kEmpty,
    kNumbers,      // Also dates and scores: no letters.
    kIdentifiers,  // Such as button_save, SO-333 or an address.
    kLabels,       // A few short values, over and over.
    kNames,        // A few words, all with capitals. So are some terms.
    kTerms,
    kSentences
  };

  Kind kind = Kind::kEmpty;
  std::vector<std::string> labels;  // Its different values, if they are few and short.

  bool is_text() const { return kind >= Kind::kNames; }
};

std::vector<ColumnContent> survey_columns(std::span<const TableRow> rows, size_t columns);

// Up to four words, without a sentence's final mark.
bool is_short_phrase(std::string_view text);

}  // namespace nmt
