#pragma once

#include <map>
#include <string>
#include <vector>

#include "text/text_rules.h"

namespace nmt {

// The names that data.placeholders has for patterns. They mean the same to ICU and to Python.
const std::map<std::string, std::string>& placeholder_kinds(TextRules rules = TextRules::kNewest);

// Those, and each of the named kinds that they lack.
std::vector<std::string> with_usual_kinds(std::vector<std::string> kinds);
std::vector<std::string> with_kinds(std::vector<std::string> kinds, const std::vector<std::string>& more);

}  // namespace nmt
