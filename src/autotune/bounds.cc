#include "autotune/bounds.h"

namespace nmt {

SearchBounds search_bounds(const BatchingConfig& batching, const CorpusSize& corpus, std::optional<BatchLimit> update) {
  const bool in_tokens = batching.batch.unit == BatchUnit::kTokens;
  SearchBounds bounds{.largest = in_tokens ? corpus.total_cost : corpus.pairs,
                      .largest_reason = "corpus",
                      .tokens_per_unit = in_tokens ? 1 : corpus.longest.cost(),
                      .unit = batching.batch.unit,
                      .longest = corpus.longest};
  const auto bound_by = [&](int64_t size, const char* key) {
    if (size > bounds.largest) return;
    bounds.largest = std::max<int64_t>(1, size);
    bounds.largest_reason = key;
  };
  if (batching.autotune.max) bound_by(*batching.autotune.max, "batch_size_autotune_max");
  if (update)
    bound_by(update->unit == batching.batch.unit ? update->size : update->size / bounds.tokens_per_unit,
             "effective_batch_size");
  bounds.smallest =
      std::min(bounds.largest, std::max(batching.autotune.min, cost_in(batching.batch.unit, corpus.longest)));
  return bounds;
}

int64_t size_to_choose(const BatchingConfig& batching, const SearchBounds& bounds, int64_t largest) {
  if (largest >= bounds.largest) return largest;
  return std::max(bounds.smallest, static_cast<int64_t>(static_cast<double>(largest) * batching.autotune.scale));
}

}  // namespace nmt
