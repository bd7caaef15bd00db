#pragma once

#include <vector>

#include "text/abbreviations.h"

namespace nmt {

// Where each sentence of plain text starts, after the first, in bytes. A wrong cut spoils two translations and a missed
// one seldom any, so what is in doubt stays whole. convert/script/ does the same.
std::vector<size_t> sentence_starts(std::string_view text, const StopRules& rules);

}  // namespace nmt
