#pragma once

#include "io/translation_unit.h"
#include "io/xml_node.h"

// Pieces of an XLIFF file as they are written, so that what is copied keeps its bytes.
namespace nmt {

// Also drops what XML can't hold.
std::string escaped_for_xml(std::string_view text);

class XmlMarkup {
 public:
  explicit XmlMarkup(std::string_view file) : file_(file) {}

  // False if it, or an element in it, comes from an entity, and so has no place of its own.
  bool is_in_place(const XmlNode& element) const;

  std::string_view start_tag(const XmlNode& element) const;
  std::string_view content(const XmlNode& element) const;
  // The line break and the indentation before it, if it starts a line.
  std::string_view indentation(const XmlNode& element) const;

  // Of a <source> or a segment's <mrk>. Each code's `native` is its markup. Unless `keeps_spaces`, a line break that is
  // followed by indentation is a space.
  MarkedText segment_in(const XmlNode& element, bool keeps_spaces) const;

 private:
  void append_children(const XmlNode& element, MarkedText& segment) const;

  std::string_view file_;
};

// The attribute is changed where it stands, or else added.
std::string with_attribute(std::string_view start_tag, std::string_view name, std::string_view value);

// From the start tag of an element that may have been empty.
std::string element_with(std::string_view start_tag, std::string_view content);

}  // namespace nmt
