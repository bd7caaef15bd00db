#pragma once

#include <memory>
#include <unordered_map>

#include "base/mapped_file.h"
#include "data/corpus_summary.h"
#include "data/validation_set.h"
#include "io/pair_reader.h"

namespace nmt {

// Of a pair's text, whatever its Unicode form and the spaces at its ends.
struct PairHash {
  uint64_t source = 0;
  uint64_t both = 0;
};

// A line of the corpus, tokenized.
struct Candidate {
  TokenPair tokens;
  std::optional<DropReason> dropped;
  PairHash hash;
  uint64_t exact_hash = 0;  // Of both sides, in the Unicode form that they have.
  size_t source_bytes = 0;
  size_t target_bytes = 0;
};

// Tokenizes a pair, and applies the rules that need no other pair. Safe to call from several threads.
Candidate examine_pair(const TextPair& text, const Prefixes& prefixes, const DataConfig& data, const TextCodec& codec);

// Counts the validation lines that are trained on.
class ValidationOverlap {
 public:
  explicit ValidationOverlap(const ValidationSet& validation);

  bool has_pair(const PairHash& hash) const { return pairs_.contains(hash.both); }
  void add_training_pair(const PairHash& hash);
  void count_into(CorpusSummary& summary) const;

 private:
  using Occurrences = std::unordered_map<uint64_t, int64_t>;  // Validation lines by hash; negative once trained on.

  std::string fingerprint_;
  Occurrences pairs_;
  Occurrences sources_;
};

// Applies the rules that compare pairs, in the corpus's order.
class PairFilter {
 public:
  // Duplicates are found with a table in `scratch_file`, sized for `lines` pairs.
  PairFilter(const FilterConfig& config, const ValidationOverlap& validation, int64_t lines, const Path& scratch_file);

  std::optional<DropReason> reason_to_drop(const Candidate& candidate);

 private:
  bool is_repeated(uint64_t hash);

  const FilterConfig& config_;
  const ValidationOverlap& validation_;
  std::unique_ptr<MappedFile> seen_;
};

}  // namespace nmt
