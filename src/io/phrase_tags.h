#pragma once

#include "io/xliff_content.h"

// Phrase writes its codes as text: {1} alone, {2>around text<2}, {b>for bold<b}, and {j} where segments were joined.
namespace nmt {

// Whether a <trans-unit> has Phrase's own attributes or elements.
bool is_from_phrase(const XmlNode& unit);

// The markup that the numbers of a <trans-unit> stand for.
NativeCodes phrase_marks(const XmlNode& unit);

MarkedText with_phrase_tags_as_codes(const MarkedText& written, const NativeCodes& marks);

}  // namespace nmt
