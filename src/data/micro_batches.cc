#include "data/micro_batches.h"

#include <algorithm>
#include <numeric>

namespace nmt {
namespace {

std::vector<IndexRange> split_greedily(std::span<const int64_t> costs, int64_t limit, int64_t most_items) {
  std::vector<IndexRange> runs;
  int64_t room = 0;
  for (int64_t item = 0; item < std::ssize(costs); ++item) {
    if (runs.empty() || costs[item] > room || runs.back().size() == most_items) {
      runs.push_back({item, item});
      room = limit;
    }
    room -= costs[item];
    ++runs.back().end;
  }
  return runs;
}

}  // namespace

std::vector<IndexRange> split_evenly(std::span<const int64_t> costs, int64_t limit, int64_t most_items) {
  const size_t fewest = split_greedily(costs, limit, most_items).size();
  const auto is_too_small = [&](int64_t smaller) { return split_greedily(costs, smaller, most_items).size() > fewest; };
  return split_greedily(costs, std::min(limit, largest_passing(limit, is_too_small) + 1), most_items);
}

int64_t pair_cap(BatchLimit size) {
  constexpr int64_t kShortestMeanCost = 12;
  constexpr int64_t kFewest = 64;
  return size.unit == BatchUnit::kTokens ? std::clamp(size.size / kShortestMeanCost, kFewest, kMostPairs) : kMostPairs;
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
