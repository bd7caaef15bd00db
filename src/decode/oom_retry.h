#pragma once

#include <functional>
#include <optional>
#include <span>

#include "batch/batch.h"

namespace nmt {

// Told the cost of a micro-batch that ran out of memory, and the limit from now on.
using SplitListener = std::function<void(int64_t failed_cost, int64_t new_limit)>;

// Runs `work` over all items, in micro-batches that cost at most `limit`. A micro-batch that runs out of memory is cut
// smaller and run again, so `work` must keep no part of a failed run. Returns an item that doesn't fit even alone, if
// it meets one.
std::optional<int64_t> run_in_micro_batches(std::span<const int64_t> costs, int64_t limit,
                                            const std::function<void(IndexRange)>& work, const SplitListener& on_split);

}  // namespace nmt
