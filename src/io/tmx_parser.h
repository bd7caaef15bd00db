#pragma once

#include "io/translation_unit.h"
#include "io/xml_node.h"

namespace nmt {

// Of a <tu> element.
TranslationUnit parse_tmx_unit(const XmlNode& element);

}  // namespace nmt
