#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nmt {

// An element, or without a name a run of text. Namespaces are not resolved, since real files leave prefixes unbound.
struct XmlNode {
  std::string name;  // Without its prefix.
  std::string prefix;
  std::string text;
  std::vector<std::pair<std::string, std::string>> attributes;
  std::vector<XmlNode> children;

  // Of an element, in the bytes of the file as UTF-8. For <a/>, the last three are equal.
  struct Span {
    size_t begin = 0;
    size_t content_begin = 0;
    size_t content_end = 0;
    size_t end = 0;
  } span;

  // These two are empty if it is absent. An extension is an attribute with any prefix, such as mq:status.
  std::string_view attribute(std::string_view wanted) const;
  std::string_view extension(std::string_view wanted) const;

  // The first of that name, or null. Only an extension's prefix may differ from its parent's.
  const XmlNode* child(std::string_view wanted) const;
  const XmlNode* extension_child(std::string_view wanted) const;

  // At any depth.
  std::string all_text() const;
};

}  // namespace nmt
