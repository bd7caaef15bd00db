#include "model/incremental_decoder.h"

#include <algorithm>
#include <numeric>

#include "runtime/profiler_range.h"

namespace nmt {
namespace {

CacheRows to_device(const std::vector<int32_t>& rows, const std::vector<int32_t>& counts, const Transformer& model) {
  const c10::Device device = model.parameters().weights().device();
  return {upload(rows, device).view({std::ssize(counts), -1}), upload(counts, device)};
}

}  // namespace

IncrementalDecoder::IncrementalDecoder(const Transformer& model, const PackedSentences& source)
    : model_(model),
      source_offsets_(source.offsets),
      encoder_output_(model.encode(source)),
      sentences_(source.count()) {
  std::iota(sentences_.begin(), sentences_.end(), 0);
}

CacheRows IncrementalDecoder::source_rows() const {
  std::vector<int32_t> counts;
  counts.reserve(sentences_.size());
  for (const int32_t sentence : sentences_) counts.push_back(source_offsets_[sentence + 1] - source_offsets_[sentence]);
  const int32_t longest = std::ranges::max(counts);
  std::vector<int32_t> rows(sentences_.size() * longest);
  for (int64_t i = 0; i < std::ssize(sentences_); ++i)
    std::iota(rows.begin() + i * longest, rows.begin() + i * longest + counts[i], source_offsets_[sentences_[i]]);
  return to_device(rows, counts, model_);
}

TopTokens IncrementalDecoder::extend(std::span<const int32_t> parents, TokenSpan tokens, int64_t count) {
  const ProfilerRange range("beam_step", std::ssize(parents));
  state_.first_cache_row = cache_rows_;
  std::vector<int32_t> sentences;
  std::vector<int32_t> prefix_rows;
  for (const int32_t parent : parents) {
    sentences.push_back(sentences_[parent]);
    const auto prefix = prefix_rows_.begin() + parent * state_.position;
    prefix_rows.insert(prefix_rows.end(), prefix, prefix + state_.position);
    prefix_rows.push_back(cache_rows_++);
  }
  sentences_ = std::move(sentences);
  prefix_rows_ = std::move(prefix_rows);

  const std::vector<int32_t> lengths(parents.size(), static_cast<int32_t>(state_.position + 1));
  state_.prefixes = to_device(prefix_rows_, lengths, model_);
  state_.sources = source_rows();
  const Tensor states = model_.decode(tokens, std::exchange(encoder_output_, {}), state_);
  ++state_.position;
  const Linear& output = model_.output_layer();
  return model_.backend().top_tokens(model_.logits(states), output.bias(), std::min(count, output.outputs()));
}

}  // namespace nmt
