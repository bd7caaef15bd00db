#include "io/tmx_parser.h"

#include "io/languages.h"

namespace nmt {
namespace {

constexpr size_t kMostLanguagesInAUnit = 1000;

void append_tmx_content(const XmlNode& element, MarkedText& marked) {
  using enum InlineCode::Kind;
  for (const XmlNode& child : element.children) {
    const std::string& name = child.name;
    if (name == "bpt" || name == "ept" || name == "ph" || name == "it" || name == "ut") {
      marked.add_code({.kind = name == "bpt"   ? kOpening
                               : name == "ept" ? kClosing
                                               : kAlone,
                       .pairing = std::string(child.attribute("i")),
                       .match = std::string(child.attribute("x")),
                       .type = std::string(child.attribute("type")),
                       .native = child.all_text()});
    } else {  // Text, or an element such as <hi>.
      marked.text += child.text;
      append_tmx_content(child, marked);
    }
  }
}

}  // namespace

TranslationUnit parse_tmx_unit(const XmlNode& element) {
  TranslationUnit unit;
  for (const XmlNode& variant : element.children) {
    if (variant.name != "tuv") continue;
    const std::string_view language = variant.attribute("xml:lang");
    MarkedText& marked = unit.texts.emplace_back();
    marked.language = normal_language(language.empty() ? variant.attribute("lang") : language);  // That is TMX 1.1's.
    if (const XmlNode* segment = variant.child("seg")) append_tmx_content(*segment, marked);
  }
  if (unit.texts.size() > kMostLanguagesInAUnit)
    return {.omission = Omission::kDamaged, .fault = "a unit has over 1,000 languages"};
  return unit;
}

}  // namespace nmt
