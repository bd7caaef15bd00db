#include "segments/xml_markup.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/utf8.h"
#include "io/xliff_content.h"

namespace nmt {
namespace {

constexpr std::string_view kXmlSpaces = " \t\r\n";

// These have text to translate inside.
bool wraps_translation(const XmlNode& element) {
  const bool is_protected = element.attribute("mtype") == "protected" || element.attribute("translate") == "no";
  const bool is_wrapper = element.name == "g" || element.name == "pc" || (element.name == "mrk" && !is_protected);
  return is_wrapper && element.span.content_end < element.span.end;
}

InlineCode::Kind kind_of_marker(const std::string& name) {
  using enum InlineCode::Kind;
  if (name == "bx" || name == "bpt" || name == "sc" || name == "sm") return kOpening;
  return name == "ex" || name == "ept" || name == "ec" || name == "em" ? kClosing : kAlone;
}

std::string pairing_of_marker(const XmlNode& element) {
  for (const char* name : {"rid", "startRef", "id"}) {
    if (!element.attribute(name).empty()) return "=" + std::string(element.attribute(name));
  }
  return "=";
}

// The ends stay as they are.
void join_indented_lines(MarkedText& segment) {
  const std::string& text = segment.text;
  std::string joined;
  auto code = segment.codes.begin();
  for (size_t at = 0, end = 0; at <= text.size(); at = end) {
    for (; code != segment.codes.end() && code->place == at; ++code) code->place = joined.size();
    const size_t limit = code != segment.codes.end() ? code->place : text.size();
    end = std::max(at + 1, std::min(text.find_first_not_of(kXmlSpaces, at), limit));
    const std::string_view run = std::string_view(text).substr(at, end - at);
    const bool is_edge =
        (at == 0 && code == segment.codes.begin()) || (end >= text.size() && code == segment.codes.end());
    joined += !is_edge && run.find('\n') != std::string_view::npos && !run.ends_with('\n') ? " " : run;
  }
  segment.text = std::move(joined);
}

}  // namespace

std::string escaped_for_xml(std::string_view text) {
  std::string escaped;
  for (const char32_t letter : utf8::decode(text)) {
    if ((letter < ' ' && letter != '\t' && letter != '\n' && letter != '\r') || letter == 0xfffe || letter == 0xffff)
      continue;
    escaped += letter == '&'    ? "&amp;"
               : letter == '<'  ? "&lt;"
               : letter == '>'  ? "&gt;"
               : letter == '\r' ? "&#13;"
                                : utf8::encode({&letter, 1});
  }
  return escaped;
}

bool XmlMarkup::is_in_place(const XmlNode& element) const {
  return element.name.empty() ||
         (start_tag(element).starts_with("<" + element.prefix + element.name) &&
          std::ranges::all_of(element.children, [this](const XmlNode& child) { return is_in_place(child); }));
}

std::string_view XmlMarkup::start_tag(const XmlNode& element) const {
  return file_.substr(element.span.begin, element.span.content_begin - element.span.begin);
}

std::string_view XmlMarkup::content(const XmlNode& element) const {
  return file_.substr(element.span.content_begin, element.span.content_end - element.span.content_begin);
}

std::string_view XmlMarkup::indentation(const XmlNode& element) const {
  const std::string_view before = file_.substr(0, element.span.begin);
  const size_t last = before.find_last_not_of(" \t");
  if (last == std::string_view::npos || before[last] != '\n') return "";
  return before.substr(last > 0 && before[last - 1] == '\r' ? last - 1 : last);
}

void XmlMarkup::append_children(const XmlNode& element, MarkedText& segment) const {
  using enum InlineCode::Kind;
  for (const XmlNode& child : element.children) {
    const auto& [begin, content_begin, content_end, end] = child.span;
    const std::string_view type = child.attribute("mtype");
    segment.text += child.text;
    if (child.name.empty() || is_deletion(child)) continue;
    if (type == "x-sdl-added" || type == "x-mq-tc") {  // A tracked change is the source's own.
      append_children(child, segment);
    } else if (wraps_translation(child)) {
      const std::string pairing = std::to_string(begin);
      segment.add_code({.kind = kOpening, .pairing = pairing, .native = std::string(start_tag(child))});
      append_children(child, segment);
      segment.add_code(
          {.kind = kClosing, .pairing = pairing, .native = std::string(file_.substr(content_end, end - content_end))});
    } else {
      segment.add_code({.kind = kind_of_marker(child.name),
                        .pairing = pairing_of_marker(child),
                        .native = std::string(file_.substr(begin, end - begin))});
    }
  }
}

MarkedText XmlMarkup::segment_in(const XmlNode& element, bool keeps_spaces) const {
  MarkedText segment;
  append_children(element, segment);
  if (!keeps_spaces) join_indented_lines(segment);
  return segment;
}

std::string with_attribute(std::string_view start_tag, std::string_view name, std::string_view value) {
  const std::string escaped =
      utf8::replace_all(utf8::replace_all(escaped_for_xml(value), "\"", "&quot;"), "'", "&apos;");
  size_t done = start_tag.find_first_of(" \t\r\n/>");
  for (size_t quote = start_tag.find_first_of("\"'"); quote != std::string_view::npos;
       quote = start_tag.find_first_of("\"'", done)) {
    const size_t begin = start_tag.find_first_not_of(kXmlSpaces, done);
    done = start_tag.find(start_tag[quote], quote + 1) + 1;
    if (start_tag.substr(begin, start_tag.find_first_of("= \t\r\n", begin) - begin) == name)
      return fmt::format("{}{}{}", start_tag.substr(0, quote + 1), escaped, start_tag.substr(done - 1));
  }
  return fmt::format("{} {}=\"{}\"{}", start_tag.substr(0, done), name, escaped, start_tag.substr(done));
}

std::string element_with(std::string_view start_tag, std::string_view content) {
  const std::string_view name = start_tag.substr(1, start_tag.find_first_of(" \t\r\n/>") - 1);
  start_tag.remove_suffix(start_tag.ends_with("/>") ? 2 : 1);
  return fmt::format("{}>{}</{}>", start_tag, content, name);
}

}  // namespace nmt
