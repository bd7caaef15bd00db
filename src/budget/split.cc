#include "budget/split.h"

#include <numeric>

namespace nmt {
namespace {

std::vector<IndexRange> split_greedily(std::span<const int64_t> costs, int64_t limit) {
  std::vector<IndexRange> runs;
  int64_t room = 0;
  for (int64_t item = 0; item < std::ssize(costs); ++item) {
    if (runs.empty() || costs[item] > room) {
      runs.push_back({item, item});
      room = limit;
    }
    room -= costs[item];
    ++runs.back().end;
  }
  return runs;
}

}  // namespace

std::vector<IndexRange> split_evenly(std::span<const int64_t> costs, int64_t limit) {
  const size_t fewest = split_greedily(costs, limit).size();
  int64_t too_small = 0;
  while (limit - too_small > 1) {
    const int64_t middle = std::midpoint(too_small, limit);
    (split_greedily(costs, middle).size() > fewest ? too_small : limit) = middle;
  }
  return split_greedily(costs, limit);
}

int64_t total_cost(std::span<const int64_t> costs, IndexRange items) {
  return std::accumulate(costs.begin() + items.begin, costs.begin() + items.end, int64_t{0});
}

}  // namespace nmt
