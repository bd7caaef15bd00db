#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/files.h"

namespace nmt {

constexpr size_t kMostColumns = 1000;  // Any further ones can't be chosen.

struct TableRow {
  std::vector<std::string> cells;  // Without the blank ones at its end.
  size_t width = 0;                // With them.
  int64_t line = 0;
  bool is_sound = true;  // Otherwise it could not be divided, and its one cell is its first line.

  static TableRow unsound(std::string text, int64_t line) { return {{std::move(text)}, 1, line, false}; }

  void add_cell(std::string text);
  // Empty past the row's end.
  const std::string& cell(size_t column) const;
  size_t filled_cells() const;
};

// The rows of a CSV, TSV or JSON Lines file.
class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual bool next(TableRow& row) = 0;
  virtual char separator() const { return '\t'; }
  // For a format whose rows name their cells: the names so far. Those are in no order that means anything.
  virtual const std::vector<std::string>* keys() const { return nullptr; }
};

// For a row that doesn't fit. `labels` is the key or the option that would name a file of translations.
[[noreturn]] void refuse_columns(const Path& file, int64_t line, std::string_view text, std::string_view labels);

}  // namespace nmt
