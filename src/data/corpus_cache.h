#pragma once

#include <memory>

#include "base/error.h"
#include "base/mapped_file.h"
#include "data/pair_filter.h"

// The tokenized training pairs, on disk. Nothing here is precious: a cache that is stale or damaged is made again.
//   tokens.bin    for each pair: a checksum and the source's length (32 bits each), then the ids of both sides
//   index.bin     where each pair ends (64 bits)
//   hashes.bin    a PairHash for each pair, then for each that was dropped for being in the validation set
//   summary.json  the key and the summary; written last, so that it vouches for the others
namespace nmt {

struct CacheIdentity {
  uint64_t key = 0;  // A hash of all that the content depends on.
  size_t parts = 0;
  int64_t source_vocabulary = 0;
  int64_t target_vocabulary = 0;

  size_t id_bytes() const { return std::max(source_vocabulary, target_vocabulary) <= UINT16_MAX + 1 ? 2 : 4; }
};

class DamagedCache : public Interruption {
 public:
  using Interruption::Interruption;
};

class CorpusCache {
 public:
  // Null if there is none, or none for `identity`. Takes a time that doesn't grow with the corpus.
  static std::unique_ptr<CorpusCache> open(const Path& folder, const CacheIdentity& identity);

  const CorpusSummary& summary() const { return summary_; }

  // Each pair is checked as it is read. A damaged one throws DamagedCache, and has the next start tokenize again.
  TokenPair pair(int64_t number) const;

  // Counts the overlap with another validation set, without the text. False if the cache must be made again, as when
  // validation pairs are dropped, and the new set would drop others.
  bool compare_with(ValidationOverlap validation, bool drops_validation_pairs);

 private:
  CorpusCache(const Path& folder, const CacheIdentity& identity, CorpusSummary summary);
  std::optional<TokenPair> read_pair(int64_t number) const;
  bool looks_sound() const;

  Path folder_;
  CacheIdentity identity_;
  CorpusSummary summary_;
  MappedFile tokens_;
  MappedFile index_;
};

class CorpusCacheWriter {
 public:
  // Discards what `folder` holds.
  CorpusCacheWriter(const Path& folder, const CacheIdentity& identity);

  // Without finish(), gives the disk space back.
  ~CorpusCacheWriter();
  CorpusCacheWriter(const CorpusCacheWriter&) = delete;
  CorpusCacheWriter& operator=(const CorpusCacheWriter&) = delete;

  void add(const TokenPair& pair, const PairHash& hash = {});
  void add_validation_pair(const PairHash& hash);
  void finish(const CorpusSummary& summary);

 private:
  void flush();

  Path folder_;
  CacheIdentity identity_;
  File tokens_;
  File index_;
  File hashes_;
  std::string unwritten_hashes_;
  std::set<PairHash> validation_pairs_;
  std::string unwritten_tokens_;
  std::string unwritten_index_;
  uint64_t written_bytes_ = 0;
  int64_t pairs_ = 0;
  bool finished_ = false;
};

}  // namespace nmt
