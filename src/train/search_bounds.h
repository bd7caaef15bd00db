#pragma once

#include <c10/core/DeviceType.h>

#include <string>

#include "data/batch.h"

namespace nmt {

// The batch sizes worth trying, whatever the memory, in the unit of `batch_size`.
struct SearchBounds {
  int64_t smallest = 1;
  int64_t largest = 1;
  std::string largest_reason;   // A configuration key, or "corpus".
  int64_t tokens_per_unit = 1;  // In the worst case.

  // Whether a batch that memory holds to this size runs so badly that recomputation is worth its price.
  bool is_too_small(int64_t size, c10::DeviceType device) const;
};

SearchBounds search_bounds(const TrainConfig& train, const Corpus& corpus, std::optional<BatchLimit> update);

// Whether recomputation makes a batch that was too small enough larger to pay for itself.
inline bool is_worth_recomputing(int64_t plain_size, int64_t recomputed_size) {
  return 2 * recomputed_size >= 3 * plain_size;
}

}  // namespace nmt
