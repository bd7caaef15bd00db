#pragma once

#include "io/text_pair.h"
#include "io/translation_unit.h"

namespace nmt {

// Whether a code stands for a line break or a tab.
bool is_break(const InlineCode& code);

// With `placeholders`, the two texts' codes become ｟1｠ and ｟/1｠ around text, or ｟2/｠
// alone, numbered in the source's order. Otherwise they are left out, and one for a break becomes that.
TextPair as_text(const MarkedText& source, const MarkedText& target, bool placeholders);

// For each code, the index of the other half of its pair. One without a partner has itself.
std::vector<size_t> partners_of(const std::vector<InlineCode>& codes);

}  // namespace nmt
