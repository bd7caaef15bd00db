#pragma once

#include <map>

#include "base/json.h"
#include "io/line_reader.h"
#include "io/table_rows.h"

namespace nmt {

// The objects of a JSON Lines file. A text inside another object has a key such as translation.de.
class JsonlRows : public RowSource {
 public:
  explicit JsonlRows(const Path& path) : lines_(path, LineReader::Content::kOther) {}

  bool next(TableRow& row) override;
  const std::vector<std::string>* keys() const override { return &keys_; }

 private:
  void add_fields(const Json& object, const std::string& start, TableRow& row);
  void add_field(const std::string& key, const Json& value, TableRow& row);

  LineReader lines_;
  std::vector<std::string> keys_;
  std::map<std::string, size_t> columns_;
};

}  // namespace nmt
