#include "io/xml_units.h"

#include <fmt/format.h>

#include "io/inline_codes.h"
#include "io/languages.h"
#include "io/parallel_files.h"
#include "io/tmx_parser.h"

namespace nmt {

XmlUnits::XmlUnits(const Path& path)
    : scopes_{{.has_phrase_tags = file_ending(path) == ".mxliff"}}, reader_(path, *this) {}

bool XmlUnits::next(TranslationUnit& unit) {
  while (ready_.empty() && reader_.read_more()) continue;
  if (ready_.empty()) return false;
  unit = std::move(ready_.front());
  ready_.pop_front();
  if (is_xliff_ && !unit.texts.empty()) source_language_ = unit.texts.front().language;
  return true;
}

bool XmlUnits::is_record(std::string_view name) const {
  return is_xliff_ ? name == "trans-unit" || name == "unit" || name == "tag" : name == "tu";
}

void XmlUnits::open(const XmlNode& element) {
  if (scopes_.size() == 1) {
    is_xliff_ = element.name == "xliff";
    if (!is_xliff_ && element.name != "tmx")
      reader_.refuse(fmt::format("it starts with <{:.40}>, not with <tmx> or <xliff>", element.name));
  }
  if (!is_xliff_ && element.name == "header") source_language_ = normal_language(element.attribute("srclang"));
  if (element.name == "file") line_breaks_ = {};
  scopes_.push_back(scopes_.back().inside(element));
}

void XmlUnits::take(const XmlNode& record, int64_t line) {
  if (record.name == "tag") {
    const XmlNode* code = record.child("ph");
    if (code != nullptr && is_break({.type = std::string(code->attribute("name")), .native = code->all_text()}))
      line_breaks_.define(record.attribute("id"), "\n");
  } else if (is_xliff_) {
    for (TranslationUnit& unit : parse_xliff_unit(record, scopes_.back(), line_breaks_))
      ready_.emplace_back(std::move(unit)).line = line;
  } else {
    ready_.emplace_back(parse_tmx_unit(record)).line = line;
  }
}

void XmlUnits::lose(const std::string& fault, int64_t line) {
  ready_.push_back({.omission = Omission::kDamaged, .line = line, .fault = fault});
}

}  // namespace nmt
