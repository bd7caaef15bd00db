#pragma once

#include <map>

#include "io/translation_unit.h"
#include "io/xml_node.h"

// Whether a target is a finished translation, in the words of XLIFF and of the tools that extend it.
namespace nmt {

// Of an XLIFF 2 <segment>.
Omission omission_of_segment(const XmlNode& segment);

// Trados's <sdl:seg> for a segment of a <trans-unit>, or null.
const XmlNode* trados_definition(const XmlNode& unit, std::string_view mid);

// Whether someone has closed a segment, even one without a translation. `holder` is its <trans-unit> or its <segment>.
bool is_locked_or_confirmed(const XmlNode& holder, std::string_view mid);

// Of an XLIFF 1 <trans-unit>, whose segments Trados marks one by one.
class TransUnitStates {
 public:
  explicit TransUnitStates(const XmlNode& unit);

  Omission of_segment(std::string_view mid) const;
  // For a target that is taken in one piece.
  Omission of_whole() const;

 private:
  Omission of_unit_;
  std::map<std::string, Omission> by_segment_;
};

}  // namespace nmt
