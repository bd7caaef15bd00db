#include "budget/probe_shapes.h"

namespace nmt {
namespace {

constexpr int64_t kShortestCost = 2;  // One word, and the end token.

Batch fill(PairShape first, PairShape rest, BatchLimit size) {
  Batch batch;
  int64_t room = size.size;
  for (PairShape shape = first; shape.cost() >= kShortestCost && room > 0;) {
    batch.add(batch.size(), TokenIds(shape.source, kEndId), TokenIds(shape.target - 1, kEndId));
    room -= cost_in(size.unit, shape);
    shape =
        size.unit == BatchUnit::kTokens ? PairShape{std::min(rest.source, room), std::min(rest.target, room)} : rest;
  }
  return batch;
}

}  // namespace

Batch worst_batch(PairShape longest, BatchLimit size) {
  if (size.unit == BatchUnit::kExamples) return fill(longest, longest, size);
  const int64_t even = std::max(kShortestCost, std::min(longest.source, longest.target));
  return fill(longest, {std::min(even, longest.source), even}, size);
}

std::vector<Batch> hard_batches(PairShape longest, BatchLimit size) {
  std::vector<Batch> batches{worst_batch(longest, size)};
  for (const PairShape shape : {PairShape{longest.source, kShortestCost}, PairShape{1, longest.target},
                                PairShape{std::min(kShortestCost, longest.source), kShortestCost}}) {
    batches.push_back(fill(shape, shape, size));
  }
  return batches;
}

}  // namespace nmt
