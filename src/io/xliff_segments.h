#pragma once

#include "io/translation_unit.h"
#include "io/xml_node.h"

namespace nmt {

// The elements that hold a segment's two sides. They point into its unit.
struct XliffSegment {
  const XmlNode* source = nullptr;
  const XmlNode* target = nullptr;  // Null if there is none yet.
  Omission omission = Omission::kNone;
};

// Of an XLIFF 1 <trans-unit> or an XLIFF 2 <unit>, in the source's order.
std::vector<XliffSegment> segments_of(const XmlNode& unit);

}  // namespace nmt
