#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "base/mapped_file.h"
#include "data/corpus_summary.h"
#include "data/validation_set.h"
#include "io/pair_reader.h"

namespace nmt {

// The wordings of a pair's sides. By the rules of format 2: its source's text, and both sides' together.
struct PairHash {
  uint64_t source = 0;
  uint64_t target = 0;

  auto operator<=>(const PairHash&) const = default;
};

// A line of the corpus, tokenized.
struct Candidate {
  TokenPair tokens;
  std::optional<DropReason> dropped;
  PairHash hash;
  uint64_t exact_hash = 0;  // Of both sides, in the Unicode form that they have.
};

// Tokenizes a pair, and applies the rules that need no other pair. Safe to call from several threads.
Candidate examine_pair(const TextPair& text, const Prefixes& prefixes, const DataConfig& data,
                       const TextPipeline& pipeline);

// Recognizes validation text, and counts the lines of it that are trained on.
class ValidationOverlap {
 public:
  ValidationOverlap(const ValidationSet& validation, const TextPipeline& pipeline);

  // Whether either of its sides is a side of a validation line. By the rules of format 2: whether it is such a line.
  bool is_held_out(const PairHash& hash) const;
  void add_training_pair(const PairHash& hash);
  void count_into(CorpusSummary& summary) const;

 private:
  bool matches_sides_;
  std::string fingerprint_;
  std::vector<PairHash> lines_;
  std::map<PairHash, bool> pairs_;  // With the next: whether it has been trained on.
  std::unordered_map<uint64_t, bool> sides_;
};

// Applies the rules that compare pairs, in the corpus's order.
class PairFilter {
 public:
  // Duplicates are found with a table in `scratch_file`, sized for `lines` pairs.
  PairFilter(const FilterConfig& config, const ValidationOverlap& validation, int64_t lines, const Path& scratch_file);

  std::optional<DropReason> reason_to_drop(const Candidate& candidate);

 private:
  bool is_repeated(uint64_t hash);

  FilterConfig config_;
  const ValidationOverlap& validation_;
  std::unique_ptr<MappedFile> seen_;
};

}  // namespace nmt
