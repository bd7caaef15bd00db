#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace nmt {

// TER's edits (Snover et al., 2006): insertions, deletions, substitutions, and shifts of runs of words. The search is
// greedy and pruned, with the limits and the order of preference that give sacreBLEU's numbers.
int64_t count_edits(const std::vector<std::u32string_view>& hypothesis,
                    const std::vector<std::u32string_view>& reference);

}  // namespace nmt
