#pragma once

#include "io/column_contents.h"
#include "io/column_titles.h"

// The one rule for which two columns of a table, or fields of an object, are the source and the target.
namespace nmt {

struct TableOutline {
  Path file;
  std::vector<ColumnTitle> titles;  // One for each column. Without a header they are all empty.
  std::vector<ColumnContent> contents;
  std::vector<std::string> examples;  // A cell of each.
  size_t rows = 0;                    // That were surveyed.
  bool has_header = false;
  bool is_ordered = true;  // Whether a source would stand before its target.
};

struct ColumnChoice {
  size_t source = 0;
  size_t target = 1;
  std::string source_language;  // Where the table names them.
  std::string target_language;
};

// Whether `given` is that title, or the last part of that JSON key.
bool is_title_of(const ColumnTitle& title, const std::string& given);

// By the columns that the options name, or else their languages, or else the titles' roles, or else what is left.
// Refuses what stays unclear, and lists the columns.
ColumnChoice choose_columns(TableOutline table, const ReadOptions& options);

}  // namespace nmt
