#include "batch/micro_batches.h"

#include <algorithm>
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
  const auto is_too_small = [&](int64_t smaller) { return split_greedily(costs, smaller).size() > fewest; };
  return split_greedily(costs, std::min(limit, largest_passing(limit, is_too_small) + 1));
}

int64_t total_cost(std::span<const int64_t> costs, IndexRange items) {
  return std::accumulate(costs.begin() + items.begin, costs.begin() + items.end, int64_t{0});
}

int64_t largest_passing(int64_t most, const std::function<bool(int64_t)>& test) {
  int64_t passes = 0;
  int64_t fails = most + 1;
  while (fails - passes > 1) {
    const int64_t middle = std::midpoint(passes, fails);
    (test(middle) ? passes : fails) = middle;
  }
  return passes;
}

}  // namespace nmt
