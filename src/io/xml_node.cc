#include "io/xml_node.h"

#include <algorithm>

namespace nmt {
namespace {

void append_all_text(const XmlNode& node, std::string& text) {
  text += node.text;
  for (const XmlNode& child : node.children) append_all_text(child, text);
}

}  // namespace

std::string_view XmlNode::attribute(std::string_view wanted) const {
  for (const auto& [key, value] : attributes) {
    if (key == wanted) return value;
  }
  return {};
}

std::string_view XmlNode::extension(std::string_view wanted) const {
  for (const auto& [key, value] : attributes) {
    const size_t colon = key.find(':');
    if (colon != std::string::npos && std::string_view(key).substr(colon + 1) == wanted) return value;
  }
  return {};
}

const XmlNode* XmlNode::child(std::string_view wanted) const {
  const auto found =
      std::ranges::find_if(children, [&](const XmlNode& each) { return each.name == wanted && each.prefix == prefix; });
  return found != children.end() ? &*found : nullptr;
}

const XmlNode* XmlNode::extension_child(std::string_view wanted) const {
  const auto found = std::ranges::find(children, wanted, &XmlNode::name);
  return found != children.end() ? &*found : nullptr;
}

std::string XmlNode::all_text() const {
  std::string all;
  append_all_text(*this, all);
  return all;
}

}  // namespace nmt
