#pragma once

#include <functional>
#include <span>
#include <vector>

#include "batch/batch.h"

namespace nmt {

// Cuts items into the fewest consecutive runs that each cost at most `limit`, as evenly as possible. An item that costs
// more than `limit` gets a run of its own.
std::vector<IndexRange> split_evenly(std::span<const int64_t> costs, int64_t limit);

int64_t total_cost(std::span<const int64_t> costs, IndexRange items);

// The last size in [0, most] that passes `test`, given that all smaller ones do.
int64_t largest_passing(int64_t most, const std::function<bool(int64_t)>& test);

}  // namespace nmt
