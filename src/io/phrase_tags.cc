#include "io/phrase_tags.h"

#include <optional>

#include "base/utf8.h"

namespace nmt {
namespace {

constexpr size_t kLongestPhraseTag = 8;

struct PhraseTag {
  InlineCode::Kind kind;
  std::string name;
};

// The one that `text` starts with. In a unit that lists its marks, any other {1} is text, and {0} always is.
std::optional<PhraseTag> phrase_tag_at(std::string_view text, const NativeCodes& marks) {
  using enum InlineCode::Kind;
  if (!text.starts_with('{') && !text.starts_with('<')) return std::nullopt;
  const size_t end = text.substr(0, kLongestPhraseTag).find_first_of("}>");
  if (end == std::string_view::npos || end == 1 || (text.front() == '<' && text[end] == '>')) return std::nullopt;
  const PhraseTag tag{text.front() == '<' ? kClosing
                      : text[end] == '>'  ? kOpening
                                          : kAlone,
                      std::string(text.substr(1, end - 1))};
  const bool is_number = tag.name.find_first_not_of("0123456789") == std::string::npos && tag.name.front() != '0';
  const bool is_format = tag.name.find_first_not_of("biu_^") == std::string::npos;
  const bool is_tag = tag.kind != kAlone ? is_number || is_format
                                         : tag.name == "j" || (is_number && (marks.empty() || marks.has(tag.name)));
  return is_tag ? std::optional(tag) : std::nullopt;
}

void append_phrase_text(std::string_view text, const NativeCodes& marks, MarkedText& marked) {
  while (!text.empty()) {
    const auto tag = phrase_tag_at(text, marks);
    if (!tag) {
      marked.text += text.front();
    } else if (tag->name == "j") {
      marked.text += '\n';
    } else {
      marked.add_code({.kind = tag->kind, .pairing = tag->name, .match = tag->name, .native = marks.find(tag->name)});
    }
    text.remove_prefix(tag ? tag->name.size() + 2 : 1);
  }
}

}  // namespace

bool is_from_phrase(const XmlNode& unit) {
  return !unit.extension("confirmed").empty() || !unit.extension("para-id").empty() ||
         unit.extension_child("tunit-metadata") != nullptr;
}

NativeCodes phrase_marks(const XmlNode& unit) {
  NativeCodes marks;
  for (const char* list : {"tunit-target-metadata", "tunit-metadata"}) {
    const XmlNode* metadata = unit.extension_child(list);
    if (metadata == nullptr) continue;
    for (const XmlNode& mark : metadata->children) {
      if (mark.name != "mark") continue;
      const XmlNode* content = mark.child("content");  // It may be escaped twice.
      marks.define(mark.attribute("id"), content != nullptr ? utf8::replace_all(content->all_text(), "&lt;", "<") : "");
    }
  }
  return marks;
}

MarkedText with_phrase_tags_as_codes(const MarkedText& written, const NativeCodes& marks) {
  MarkedText marked{written.language};
  const std::string_view text = written.text;
  size_t done = 0;
  for (const InlineCode& code : written.codes) {
    append_phrase_text(text.substr(done, code.place - done), marks, marked);
    marked.add_code(code);
    done = code.place;
  }
  append_phrase_text(text.substr(done), marks, marked);
  return marked;
}

}  // namespace nmt
