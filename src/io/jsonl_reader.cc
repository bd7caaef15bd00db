#include "io/jsonl_reader.h"

#include "base/error.h"
#include "base/json.h"
#include "base/utf8.h"

namespace nmt {

bool JsonlReader::next(TextPair& pair) {
  std::string line;
  while (utf8::is_blank(line)) {
    if (!lines_.next(line)) return false;
  }
  if (!utf8::is_valid(line)) refuse_encoding(lines_.path(), lines_.lines_read(), 1);
  Json fields = parse_json(line);
  if (!fields.is_object()) {
    throw UserError(
        "'{}', line {}: not a whole JSON object. Mend that line. If the file is one JSON list, 'jq -c .[]' gives each "
        "object a line.",
        lines_.path().string(), lines_.lines_read());
  }
  if (fields.contains("translation") && fields["translation"].is_object()) fields.update(Json(fields["translation"]));
  if (keys_.empty()) {
    for (const auto& [key, value] : fields.items()) {
      if (value.is_string() || value.is_null()) keys_.push_back(key);
    }
    columns_ = choose_columns(keys_, options_, lines_.path(), /*are_ordered=*/false);
  }
  const auto text_of = [&](size_t column) {
    const Json& value = fields[keys_[column]];
    return on_one_line(value.is_string() ? value.get<std::string>() : value.is_number() ? value.dump() : "");
  };
  pair = {text_of(columns_.source), text_of(columns_.target)};
  return true;
}

}  // namespace nmt
