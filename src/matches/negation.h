#pragma once

#include <string_view>

namespace nmt {

// How many words such as "not" and "never" a masked line has, in any of the commoner languages.
// A word that means something else in the line's own language counts too.
int count_negations(std::string_view masked);

}  // namespace nmt
