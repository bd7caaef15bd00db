#pragma once

#include <map>

#include "io/translation_unit.h"
#include "io/xml_node.h"

// Whether a target is a finished translation, in the words of XLIFF and of the tools that extend it.
namespace nmt {

// Of an XLIFF 2 <segment>.
Omission omission_of_segment(const XmlNode& segment);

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
