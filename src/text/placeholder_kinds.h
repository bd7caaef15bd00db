#pragma once

#include <map>
#include <string>

#include "text/text_rules.h"

namespace nmt {

// The names that data.placeholders has for patterns. They mean the same to ICU and to Python.
const std::map<std::string, std::string>& placeholder_kinds(TextRules rules = TextRules::kNewest);

}  // namespace nmt
