#pragma once

#include <utility>

#include "io/tmx_parser.h"

namespace nmt {

// The two segments as one line each. With `placeholders`, their codes become ｟1｠ and ｟/1｠ around text, or ｟2/｠
// alone, numbered in the source's order. Otherwise they are left out, and one that breaks the line becomes a space.
std::pair<std::string, std::string> as_lines(const TmxSegment& source, const TmxSegment& target, bool placeholders);

}  // namespace nmt
