#pragma once

#include <cstdint>
#include <vector>

#include "batch/pair.h"

namespace nmt {

enum class BatchUnit : uint8_t { kTokens, kExamples };

inline const char* unit_name(BatchUnit unit) { return unit == BatchUnit::kTokens ? "tokens" : "examples"; }

struct BatchLimit {
  int64_t size = 0;
  BatchUnit unit = BatchUnit::kTokens;
};

// Sentences end to end, without padding.
struct PackedSentences {
  TokenIds ids;
  std::vector<int32_t> offsets{0};  // Sentence i is ids[offsets[i], offsets[i + 1]).
  int64_t token_offset = 0;         // Where ids[0] stands in its update. Dropout masks depend on it.

  void add(TokenSpan sentence);
  int64_t count() const { return std::ssize(offsets) - 1; }
  int64_t length(int64_t sentence) const { return offsets[sentence + 1] - offsets[sentence]; }
  int64_t longest() const;
};

// Consecutive items, [begin, end).
struct IndexRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool operator==(const IndexRange&) const = default;
};

// The pairs of an update, or of one of its micro-batches.
struct Batch {
  std::vector<int64_t> pair_numbers;  // In the corpus.
  PackedSentences source;
  PackedSentences target;  // The decoder's input: <s>, then the words.
  TokenIds labels;         // What it should predict: the words, then </s>.

  void add(int64_t pair_number, TokenSpan source_ids, TokenSpan target_ids);
  int64_t size() const { return std::ssize(pair_numbers); }
  PairShape shape(int64_t pair) const { return {source.length(pair), target.length(pair)}; }
  std::vector<int64_t> costs(BatchUnit unit) const;
  PairShape longest() const;  // Each side's maximum.
  Batch slice(IndexRange pairs) const;
};

inline int64_t cost_in(BatchUnit unit, PairShape shape) { return unit == BatchUnit::kTokens ? shape.cost() : 1; }

}  // namespace nmt
