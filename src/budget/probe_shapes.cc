#include "budget/probe_shapes.h"

#include "base/units.h"

namespace nmt {
namespace {

constexpr int64_t kShortestCost = 2;  // One word, and the end token.

Batch fill(PairShape first, PairShape rest, BatchLimit size, int64_t most_pairs) {
  Batch batch;
  int64_t room = size.size;
  for (PairShape shape = first; shape.cost() >= kShortestCost && room > 0 && batch.size() < most_pairs;) {
    batch.add(batch.size(), TokenIds(shape.source, kEndId), TokenIds(shape.target - 1, kEndId));
    room -= cost_in(size.unit, shape);
    shape =
        size.unit == BatchUnit::kTokens ? PairShape{std::min(rest.source, room), std::min(rest.target, room)} : rest;
  }
  return batch;
}

}  // namespace

Batch worst_batch(PairShape longest, BatchLimit size, int64_t most_pairs) {
  if (size.unit == BatchUnit::kExamples) return fill(longest, longest, size, most_pairs);
  int64_t even = std::min(longest.source, longest.target);
  if (most_pairs < INT64_MAX) even = std::min(even, divide_rounding_up(size.size, most_pairs));
  even = std::max(kShortestCost, even);
  return fill(longest, {std::min(even, longest.source), even}, size, most_pairs);
}

std::vector<Batch> hard_batches(PairShape longest, BatchLimit size, int64_t most_pairs) {
  std::vector<Batch> batches{worst_batch(longest, size, most_pairs)};
  for (const PairShape shape : {PairShape{longest.source, kShortestCost}, PairShape{1, longest.target},
                                PairShape{std::min(kShortestCost, longest.source), kShortestCost}}) {
    batches.push_back(fill(shape, shape, size, most_pairs));
  }
  return batches;
}

}  // namespace nmt
