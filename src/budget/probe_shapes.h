#pragma once

#include <vector>

#include "data/batch.h"

// Made-up micro-batches that cost as much memory as any real one of their size. `longest` is each side's maximum.
namespace nmt {

// One longest pair, then pairs that are as long as they can be while filling both sides alike. Where pairs cost memory
// of their own and have a cap, they are instead short enough to reach it.
Batch worst_batch(PairShape longest, BatchLimit size, int64_t most_pairs = INT64_MAX);

// The worst batch, then those of long sources, long targets, and very short pairs.
std::vector<Batch> hard_batches(PairShape longest, BatchLimit size, int64_t most_pairs = INT64_MAX);

}  // namespace nmt
