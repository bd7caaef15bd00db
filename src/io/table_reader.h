#pragma once

#include <memory>

#include "io/columns.h"
#include "io/format_reader.h"

namespace nmt {

// By the file's ending. Any other has tabs.
std::unique_ptr<RowSource> rows_in(const Path& file);

// The pairs of a CSV, TSV or JSON Lines file. Its first rows decide which columns those are.
class TableReader : public FormatReader {
 public:
  // Refuses a file whose columns are unclear.
  TableReader(const Path& path, const ReadOptions& options);

  bool next(TextPair& pair) override;
  int64_t line() const override { return line_; }
  std::pair<std::string, std::string> languages() const override {
    return {columns_.source_language, columns_.target_language};
  }

 private:
  void read_first_rows();
  TableOutline outline_of_objects(const std::vector<std::string>& keys, const ReadOptions& options);
  TableOutline outline_of_rows(const ReadOptions& options);
  TableOutline outline_with(std::vector<ColumnTitle> titles) const;
  bool next_row(TableRow& row);
  bool follow_repeated_header(const TableRow& row);

  Path path_;
  std::unique_ptr<RowSource> rows_;
  std::vector<TableRow> first_rows_;
  size_t next_of_first_rows_ = 0;
  size_t width_ = 2;  // A row that has more cells is out of line.
  ColumnChoice columns_;
  TextPair titles_;  // Of the two columns, if there is a header.
  int64_t line_ = 0;
};

}  // namespace nmt
