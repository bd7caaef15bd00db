#include "io/jsonl_rows.h"

#include "base/utf8.h"
#include "io/one_line.h"

namespace nmt {
namespace {

constexpr size_t kLongestKey = 200;

}  // namespace

// A key that has only had numbers is no column.
void JsonlRows::add_field(const std::string& key, const Json& value, TableRow& row) {
  if ((value.is_string() || value.is_null()) && keys_.size() < kMostColumns &&
      columns_.try_emplace(key, keys_.size()).second)
    keys_.push_back(key);
  const auto found = columns_.find(key);
  if (found == columns_.end() || (!value.is_string() && !value.is_number())) return;
  std::string text = value.is_string() ? on_one_line(value.get_ref<const std::string&>()) : value.dump();
  if (utf8::is_blank(text)) return;
  if (row.cells.size() <= found->second) row.cells.resize(found->second + 1);
  row.cells[found->second] = std::move(text);
}

void JsonlRows::add_fields(const Json& object, const std::string& start, TableRow& row) {
  for (const auto& [key, value] : object.items()) {
    if (start.size() + key.size() > kLongestKey) continue;
    if (value.is_object()) {
      add_fields(value, start + key + ".", row);
    } else {
      add_field(start + key, value, row);
    }
  }
}

bool JsonlRows::next(TableRow& row) {
  std::string line;
  while (utf8::is_blank(line)) {
    if (!lines_.next(line)) return false;
  }
  const Json object = parse_json(line);
  if (!object.is_object()) {
    row = TableRow::unsound(std::move(line), lines_.lines_read());
    return true;
  }
  row = {.line = lines_.lines_read()};
  add_fields(object, "", row);
  row.width = keys_.size();
  return true;
}

}  // namespace nmt
