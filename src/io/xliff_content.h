#pragma once

#include <map>

#include "io/translation_unit.h"
#include "io/xml_node.h"

// What a source or a target says, with its tracked changes accepted.
namespace nmt {

// The markup of codes that is stored apart from them, by its id.
class NativeCodes {
 public:
  void define(std::string_view id, std::string_view markup);
  // Empty if it is not defined.
  std::string find(std::string_view id) const;
  bool has(std::string_view id) const { return markup_.contains(id); }
  bool empty() const { return markup_.empty(); }

 private:
  std::map<std::string, std::string, std::less<>> markup_;
};

// Whether an element marks text that was deleted with tracked changes.
bool is_deletion(const XmlNode& element);

// Of a <source>, a <target> or a segment's <mrk>.
MarkedText xliff_content(const XmlNode& element, const NativeCodes& natives);

}  // namespace nmt
