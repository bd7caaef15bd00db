#pragma once

#include "io/xliff_segments.h"
#include "segments/segment.h"
#include "segments/text_edits.h"
#include "segments/xml_markup.h"

namespace nmt {

// XLIFF 2's subState for what is filled in.
constexpr const char* kMachineState = "nmt-train:needs-review";

struct FilledSegment {
  XliffSegment place;
  const Filling* filling;
};

// The <segment> of an XLIFF 2 <unit> that has this source, or else the <trans-unit> itself.
const XmlNode& holder_of(const XmlNode& unit, const XliffSegment& segment);

// Adds the edits that give a unit its translations, their state and their notes. `segments` are in the source's order.
void write_unit(const XmlNode& unit, std::span<const FilledSegment> segments, std::string_view file, TextEdits& edits);

}  // namespace nmt
