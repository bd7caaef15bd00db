#pragma once

#include <span>
#include <vector>

#include "batch/batch.h"

namespace nmt {

// Divides each update among the workers. All of them keep an equal copy, so they agree without a word.
class WorkShares {
 public:
  explicit WorkShares(int workers) : speeds_(workers) {}

  // A consecutive run of the items, which may be empty. The workers' runs cover each item once.
  IndexRange share_of(int rank, std::span<const int64_t> costs) const;

  // Once every worker has been timed, the shares follow their speeds. Until then they are equal.
  void note_speed(int rank, int64_t cost, double seconds);

 private:
  std::vector<double> speeds_;  // A moving average of the cost done in a second.
};

}  // namespace nmt
