#pragma once

#include "io/translation_unit.h"

namespace nmt {

// Each script, style and <code>, and each element that is marked as not for translation, becomes one variable. In the
// rest, letters take the place of their entities.
MarkedText with_program_text_as_codes(const std::string& html);

}  // namespace nmt
