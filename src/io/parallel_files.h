#pragma once

#include <string>

#include "base/files.h"
#include "spec/special_tokens.h"

namespace nmt {

// How to find the two sides in a file that has both.
struct ReadOptions {
  std::string source_language;  // Empty: as the file suggests.
  std::string target_language;
  bool placeholders = false;  // For inline codes, which are otherwise stripped.
  std::string source_column;  // A title, or a number from 1.
  std::string target_column;
  bool may_be_uneven = false;      // Then the shorter of two files is padded with blank lines.
  bool skips_blank_lines = false;  // In each of two files by itself.
  bool keeps_breaks = false;       // In the units of a TMX, XLIFF or PO file.

  std::string fingerprint() const {
    return source_language + (placeholders ? "|" : "/") + target_language +
           (source_column.empty() ? "" : "\n" + source_column + "\n" + target_column);
  }
};

// Of a file's name, in lower case, and before .gz or .zst.
std::string file_ending(const Path& file);

// By that ending.
enum class PairFormat : uint8_t { kOther, kTsv, kCsv, kJsonl, kTmx, kXliff, kPo };
PairFormat format_of(const Path& file);

// Two files of equal length; or, without `target`, one that has both sides. By default, with a tab between them.
struct ParallelFiles {
  Path source;
  Path target;
  Prefixes prefixes;
  ReadOptions reading;

  bool is_one_file() const { return target.empty(); }
  bool is_memory() const;  // TMX, XLIFF or PO.
  const char* name_of_a_row() const { return is_memory() ? "unit" : is_one_file() ? "row" : "line"; }
  const Path& file_of_targets() const { return is_one_file() ? source : target; }
};

// A file of one of those formats may be named for both sides.
ParallelFiles pair_files(const Path& source, const Path& target);

}  // namespace nmt
