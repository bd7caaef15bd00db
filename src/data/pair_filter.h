#pragma once

#include <memory>
#include <unordered_map>

#include "base/mapped_file.h"
#include "data/corpus_summary.h"
#include "data/validation_set.h"
#include "text/pair_reader.h"

namespace nmt {

// A line of the corpus, tokenized. Hashes are of the text without spaces at its ends.
struct Candidate {
  TokenPair tokens;
  std::optional<DropReason> dropped;
  uint64_t source_hash = 0;
  uint64_t pair_hash = 0;
  size_t source_bytes = 0;
  size_t target_bytes = 0;
};

// Tokenizes a pair, and applies the rules that need no other pair. Safe to call from several threads.
Candidate examine_pair(const TextPair& text, const Prefixes& prefixes, const Config& config, const TextCodec& codec);

// Applies the rules that compare pairs, in the corpus's order.
class PairFilter {
 public:
  // Duplicates are found with a table in `scratch_file`, sized for `lines` pairs.
  PairFilter(const FilterConfig& config, const ValidationSet& validation, int64_t lines, const Path& scratch_file);

  std::optional<DropReason> reason_to_drop(const Candidate& candidate);

  void count_validation_lines(CorpusSummary& summary) const;

 private:
  using Occurrences = std::unordered_map<uint64_t, int64_t>;  // Validation lines by hash; negative once trained on.

  bool is_repeated(uint64_t hash);

  const FilterConfig& config_;
  Occurrences validation_pairs_;
  Occurrences validation_sources_;
  std::unique_ptr<MappedFile> seen_;
};

}  // namespace nmt
