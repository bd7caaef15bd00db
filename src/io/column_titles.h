#pragma once

#include <string>
#include <vector>

#include "io/parallel_files.h"

namespace nmt {

// What a column's title says, whatever its cells hold.
struct ColumnTitle {
  enum class Role : uint8_t { kNone, kSource, kTarget };

  std::string text;
  Role role = Role::kNone;
  std::string language;      // As normal_language() writes it.
  bool is_code = false;      // The language is written as one, and nothing else is.
  bool is_doubtful = false;  // That may well be an ordinary word, as "No" and "cat" are.
  bool is_heading = false;   // It mostly is: ID, No, Nr or To.
  bool is_aside = false;     // It names something else, such as an id or a comment.
  bool is_nested = false;    // A JSON key that says what it does only without the keys around it.

  bool has_meaning() const { return role != Role::kNone || !language.empty(); }
};

// The languages that the options name are known even where ICU doesn't know them.
std::vector<ColumnTitle> read_titles(const std::vector<std::string>& cells, const ReadOptions& options);

// The same, for the keys of JSON objects.
std::vector<ColumnTitle> read_keys(const std::vector<std::string>& keys, const ReadOptions& options);

}  // namespace nmt
