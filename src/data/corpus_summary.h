#pragma once

#include <array>
#include <string>
#include <vector>

#include "batch/pair.h"
#include "clean/suspects.h"
#include "data/options.h"
#include "text/pipeline.h"

namespace nmt {

// A pair is counted under the first that applies.
enum DropReason : uint8_t {
  kInvalidUtf8,
  kNotTwoColumns,
  kOverLineLimit,
  kEmptySide,
  kLongSource,
  kLongTarget,
  kCopy,
  kLengthRatio,
  kValidationPair,
  kDuplicate,
  kDropReasons
};

// Lines, counted from 1, over which the two sides are out of step.
struct Misalignment {
  size_t part = 0;
  int64_t first_line = 0;
  int64_t last_line = 0;
};

struct TokenCounts {
  int64_t all = 0;
  int64_t unknown = 0;
};

// What tokenizing found. Each entry of data.train_features_file is a part.
struct CorpusSummary {
  std::vector<int64_t> part_sizes;  // Pairs kept.
  std::array<int64_t, kDropReasons> dropped{};
  TokenCounts source;
  TokenCounts target;
  PairShape longest;
  int64_t total_cost = 0;
  std::vector<std::string> unseen_tokens;  // Protected ones that no pair has.
  std::string validation_set;              // A fingerprint of what the next three count.
  int64_t validation_lines = 0;
  int64_t validation_pairs_kept = 0;    // Validation lines that are also a training pair.
  int64_t validation_sources_kept = 0;  // Those of which either side is, in any pair.
  std::vector<Misalignment> misalignments;
  std::vector<Suspects> suspects;  // By part.

  int64_t size() const;
  std::string describe_dropped() const;
};

// Logs it, with warnings for what looks like a mistake.
void report_corpus(const CorpusSummary& summary, const DataConfig& data, const TextPipeline& pipeline);

}  // namespace nmt
