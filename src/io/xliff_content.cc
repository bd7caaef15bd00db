#include "io/xliff_content.h"

#include <unicode/unistr.h>

#include <charconv>
#include <optional>

namespace nmt {
namespace {

constexpr size_t kLongestNativeCode = 200;  // Its start tells what it is, and many codes may share it.

std::string first_attribute(const XmlNode& element, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const std::string_view value = element.attribute(name); !value.empty()) return std::string(value);
  }
  return "";
}

// XLIFF 2 writes a character that XML can't hold as <cp>.
void append_code_point(const XmlNode& element, std::string& text) {
  const std::string hex(element.attribute("hex"));
  UChar32 letter = ' ';
  std::from_chars(hex.data(), hex.data() + hex.size(), letter, 16);
  icu::UnicodeString(letter < ' ' ? ' ' : letter).toUTF8String(text);
}

bool wraps_text(const std::string& name) { return name == "g" || name == "pc"; }

std::optional<InlineCode::Kind> kind_of_code(const std::string& name) {
  using enum InlineCode::Kind;
  if (wraps_text(name) || name == "bx" || name == "bpt" || name == "sc") return kOpening;
  if (name == "ex" || name == "ept" || name == "ec") return kClosing;
  if (name == "x" || name == "ph" || name == "it") return kAlone;
  return std::nullopt;
}

InlineCode code_of(const XmlNode& element, InlineCode::Kind kind, const NativeCodes& natives) {
  InlineCode code{.kind = kind,
                  .pairing = first_attribute(element, {"rid", "startRef", "id"}),
                  .match = first_attribute(element, {"id", "startRef"}),
                  .type = first_attribute(element, {"ctype", "subType"})};
  if (wraps_text(element.name)) return code;
  code.native = element.all_text();
  if (code.native.empty()) code.native = natives.find(first_attribute(element, {"dataRef", "id"}));
  if (code.native.empty()) code.native = first_attribute(element, {"equiv-text", "equiv"});
  return code;
}

void append_xliff_content(const XmlNode& element, const NativeCodes& natives, MarkedText& marked) {
  for (const XmlNode& child : element.children) {
    if (is_deletion(child)) continue;
    marked.text += child.text;
    if (child.name == "cp") append_code_point(child, marked.text);
    const auto kind = kind_of_code(child.name);
    if (!kind) {  // Such as <mrk>.
      append_xliff_content(child, natives, marked);
      continue;
    }
    marked.add_code(code_of(child, *kind, natives));
    if (!wraps_text(child.name)) continue;
    append_xliff_content(child, natives, marked);
    marked.add_code(code_of(child, InlineCode::Kind::kClosing, natives));
  }
}

}  // namespace

void NativeCodes::define(std::string_view id, std::string_view markup) {
  markup_[std::string(id)] = markup.substr(0, kLongestNativeCode);
}

std::string NativeCodes::find(std::string_view id) const {
  const auto found = markup_.find(id);
  return found != markup_.end() ? found->second : "";
}

// Trados has x-sdl-deleted, and x-sdl-feedback-deleted in a quality assessment. memoQ has one type for both changes.
bool is_deletion(const XmlNode& element) {
  if (element.name != "mrk") return false;
  const std::string type = first_attribute(element, {"mtype", "type"});
  return type.ends_with("deleted") || (type == "x-mq-tc" && element.extension("tctype") == "del");
}

MarkedText xliff_content(const XmlNode& element, const NativeCodes& natives) {
  MarkedText marked;
  append_xliff_content(element, natives, marked);
  return marked;
}

}  // namespace nmt
