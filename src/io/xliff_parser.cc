#include "io/xliff_parser.h"

#include <algorithm>
#include <cctype>

#include "base/utf8.h"
#include "io/languages.h"
#include "io/phrase_tags.h"
#include "io/xliff_segments.h"

namespace nmt {
namespace {

// The file's, or else that of the unit's <source> or <target>.
std::string language_of_side(const std::string& of_file, const XmlNode* side) {
  if (!of_file.empty()) return of_file;
  const std::string own = side != nullptr ? normal_language(side->attribute("xml:lang")) : "";
  return own.empty() ? kUnnamedLanguage : own;
}

// XLIFF 2 keeps it in the unit.
NativeCodes original_data_of(const XmlNode& unit) {
  NativeCodes natives;
  const XmlNode* list = unit.child("originalData");
  if (list == nullptr) return natives;
  for (const XmlNode& data : list->children) {
    if (data.name == "data") natives.define(data.attribute("id"), data.all_text());
  }
  return natives;
}

}  // namespace

bool is_own_key(const XmlNode& unit, const std::string& source) {
  const auto is_in_key = [](char letter) { return letter > ' ' && letter <= 'z'; };
  const size_t joint = source.find_first_of("._");
  const bool is_joined =
      joint != std::string::npos && joint > 0 && std::isalnum(static_cast<uint8_t>(source.back())) != 0;
  return is_joined && std::ranges::all_of(source, is_in_key) &&
         (source == unit.attribute("resname") || source == unit.attribute("name") || source == unit.attribute("id"));
}

XliffScope XliffScope::inside(const XmlNode& element) const {
  XliffScope scope = *this;
  for (const auto& [name, language] : {std::pair{"source-language", &scope.source_language},
                                       {"srcLang", &scope.source_language},
                                       {"target-language", &scope.target_language},
                                       {"trgLang", &scope.target_language}}) {
    const std::string_view given = element.attribute(name);
    if (!given.empty() && (element.name == "xliff" || element.name == "file")) *language = normal_language(given);
  }
  if (const std::string_view given = element.attribute("translate"); !given.empty())
    scope.is_for_translation = given != "no";
  if (const std::string_view given = element.attribute("xml:space"); !given.empty())
    scope.keeps_spaces = given == "preserve";
  scope.is_merged = is_merged || element.attribute("merged-trans") == "yes";
  return scope;
}

std::vector<TranslationUnit> parse_xliff_unit(const XmlNode& element, const XliffScope& around,
                                              const NativeCodes& natives) {
  if (element.attribute("restype") == "x-gettext-domain-header") return {};
  const XliffScope scope = around.inside(element);
  const NativeCodes own_natives = original_data_of(element);
  const NativeCodes marks = phrase_marks(element);
  const bool has_phrase_tags = scope.has_phrase_tags || is_from_phrase(element);
  const auto read = [&](const XmlNode* side, const std::string& language) {
    MarkedText marked =
        side != nullptr ? xliff_content(*side, own_natives.empty() ? natives : own_natives) : MarkedText();
    marked.language = language;
    return has_phrase_tags ? with_phrase_tags_as_codes(marked, marks) : marked;
  };
  const std::string source_language = language_of_side(scope.source_language, element.child("source"));
  const std::string target_language = language_of_side(scope.target_language, element.child("target"));
  std::vector<TranslationUnit> units;
  for (const XliffSegment& segment : segments_of(element)) {
    TranslationUnit unit{{read(segment.source, source_language), read(segment.target, target_language)},
                         segment.omission};
    if (scope.is_merged) unit.omission = Omission::kUnaligned;
    if (!scope.is_for_translation) unit.omission = Omission::kNotForTranslation;
    // Trados also keeps a document's structure in units, which are no text to be counted.
    if (scope.is_for_translation || !utf8::is_blank(unit.texts.front().text)) units.push_back(std::move(unit));
  }
  if (units.size() == 1 && units[0].omission == Omission::kNone && is_own_key(element, units[0].texts[0].text))
    units[0].omission = Omission::kKeyAsSource;
  return units;
}

}  // namespace nmt
