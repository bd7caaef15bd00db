#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/batch.h"

namespace nmt {

// Cuts items into the fewest consecutive runs that each cost at most `limit` and hold at most `most_items`, as evenly
// as possible. An item that costs more than `limit` gets a run of its own.
std::vector<IndexRange> split_evenly(std::span<const int64_t> costs, int64_t limit, int64_t most_items = INT64_MAX);

// A GPU launches attention with a block for each sentence along a side of the grid. This leaves room for a filler pair.
constexpr int64_t kMostPairs = 65'534;

// For attention kernels that take memory for each sentence: the pairs in a micro-batch of this size. Only pairs far
// shorter than those of real text reach the cap.
int64_t pair_cap(BatchLimit size);

int64_t total_cost(std::span<const int64_t> costs, IndexRange items);

// The last size in [0, most] that passes `test`, given that all smaller ones do.
int64_t largest_passing(int64_t most, const std::function<bool(int64_t)>& test);

}  // namespace nmt
