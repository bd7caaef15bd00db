#pragma once

#include <string>

#include "autotune/options.h"
#include "batch/batch.h"

namespace nmt {

// The batch sizes worth trying, whatever the memory, in the unit of `batch_size`.
struct SearchBounds {
  int64_t smallest = 1;
  int64_t largest = 1;
  std::string largest_reason;   // A configuration key, or "corpus".
  int64_t tokens_per_unit = 1;  // In the worst case.
  BatchUnit unit = BatchUnit::kTokens;
  PairShape longest;
};

SearchBounds search_bounds(const BatchingConfig& batching, const CorpusSize& corpus, std::optional<BatchLimit> update);

// By an estimate that `largest` fits, what the search would settle on.
int64_t size_to_choose(const BatchingConfig& batching, const SearchBounds& bounds, int64_t largest);

}  // namespace nmt
