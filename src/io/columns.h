#pragma once

#include <vector>

#include "io/parallel_files.h"
#include "io/text_pair.h"

// Which two columns of a table, or fields of an object, are the source and the target.
namespace nmt {

struct Columns {
  size_t source = 0;
  size_t target = 1;
  std::string source_language;  // Where the titles name them.
  std::string target_language;
};

// Whether these name two languages or two roles, rather than being a sentence and its translation.
bool are_titles(const std::string& source, const std::string& target);
bool is_header(const std::vector<std::string>& cells, const ReadOptions& options);

// By the options' columns, or else their languages, or else the titles alone. Only with `are_ordered` does a source
// come before its target. Refuses what stays unclear.
Columns choose_columns(const std::vector<std::string>& titles, const ReadOptions& options, const Path& file,
                       bool are_ordered);

// For a table without a header.
Columns choose_columns_by_number(const std::vector<bool>& is_used, const ReadOptions& options, const Path& file);

// Line breaks and tabs, with the spaces around them, become one space.
std::string on_one_line(std::string_view text);

}  // namespace nmt
