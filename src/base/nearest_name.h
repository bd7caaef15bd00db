#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nmt {

// Insertions, deletions and substitutions, ignoring ASCII letter case.
size_t edit_distance(std::string_view a, std::string_view b);

// The candidate at the least edit distance; the first one on a tie.
std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace nmt
