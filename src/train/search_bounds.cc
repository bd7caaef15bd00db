#include "train/search_bounds.h"

namespace nmt {

bool SearchBounds::is_too_small(int64_t size, c10::DeviceType device) const {
  const int64_t efficient_tokens = device == c10::kCPU ? 256 : 2048;
  return size < largest && size * tokens_per_unit < efficient_tokens;
}

SearchBounds search_bounds(const TrainConfig& train, const Corpus& corpus, std::optional<BatchLimit> update) {
  const bool in_tokens = train.batch.unit == BatchUnit::kTokens;
  SearchBounds bounds{.largest = in_tokens ? corpus.total_cost() : corpus.size(),
                      .largest_reason = "corpus",
                      .tokens_per_unit = in_tokens ? 1 : corpus.longest().cost()};
  const auto bound_by = [&](int64_t size, const char* key) {
    if (size > bounds.largest) return;
    bounds.largest = std::max<int64_t>(1, size);
    bounds.largest_reason = key;
  };
  if (train.autotune.max) bound_by(*train.autotune.max, "batch_size_autotune_max");
  if (update)
    bound_by(update->unit == train.batch.unit ? update->size : update->size / bounds.tokens_per_unit,
             "effective_batch_size");
  bounds.smallest = std::min(bounds.largest, std::max(train.autotune.min, cost_in(train.batch.unit, corpus.longest())));
  return bounds;
}

}  // namespace nmt
