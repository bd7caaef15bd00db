#include <unicode/unistr.h>

#include <charconv>

#include "io/tmx_parser.h"

// XLIFF 1.2 and 2, as the units that a TMX file would have.
namespace nmt {

void TmxParser::open_xliff_element(std::string_view name, const char** attributes) {
  const auto value = [&](const char* in_version_1, const char* in_version_2) {
    const std::string first = xml_attribute(attributes, in_version_1);
    return first.empty() ? xml_attribute(attributes, in_version_2) : first;
  };
  if (segment_depth_ > 0) return open_xliff_code(name, attributes);
  if (name == "xliff" || name == "file") {
    for (const auto& [language, given] : {std::pair{&source_language_, value("source-language", "srcLang")},
                                          {&target_language_, value("target-language", "trgLang")}}) {
      if (!given.empty()) *language = normal_language(given);
    }
  }
  if (skipped_depth_ > 0) return;
  if (value("translate", "") == "no" || value("state", "") == "needs-translation") {
    skipped_depth_ = depth_;
  } else if ((name == "trans-unit" || name == "segment") && unit_depth_ == 0) {
    unit_depth_ = depth_;
  } else if ((name == "source" || name == "target") && depth_ == unit_depth_ + 1 && unit_depth_ > 0 &&
             unit_.size() < 2) {
    std::string language = name == "source" ? source_language_ : target_language_;
    if (language.empty()) language = normal_language(value("xml:lang", ""));
    unit_.push_back({language.empty() ? kUnnamedLanguage : language});
    segment_depth_ = depth_;
  }
}

void TmxParser::open_xliff_code(std::string_view name, const char** attributes) {
  using Kind = InlineCode::Kind;
  const std::string id = xml_attribute(attributes, "id");
  if (name == "cp") {  // A character that XML can't hold.
    const std::string hex = xml_attribute(attributes, "hex");
    UChar32 letter = ' ';
    std::from_chars(hex.data(), hex.data() + hex.size(), letter, 16);
    icu::UnicodeString(letter < ' ' ? ' ' : letter).toUTF8String(unit_.back().text);
    return;
  }
  const bool wraps_text = name == "g" || name == "pc";
  const bool opens = wraps_text || name == "bx" || name == "bpt" || name == "sc";
  const bool closes = name == "ex" || name == "ept" || name == "ec";
  if (!opens && !closes && name != "x" && name != "ph" && name != "it") return;  // Such as <mrk>.
  std::string pairing = xml_attribute(attributes, "rid") + xml_attribute(attributes, "startRef");
  if (pairing.empty()) pairing = id;
  const std::string type = xml_attribute(attributes, "ctype") + xml_attribute(attributes, "subType");
  add_code({opens    ? Kind::kOpening
            : closes ? Kind::kClosing
                     : Kind::kAlone,
            0, pairing, id, type == "xlf:lb" ? "lb" : type});
  if (wraps_text) wrapping_codes_.emplace_back(depth_, pairing);
  if (!wraps_text) code_depth_ = depth_;
}

}  // namespace nmt
