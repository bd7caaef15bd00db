#pragma once

#include "data/corpus_cache.h"
#include "data/pair_order.h"
#include "matches/match_index.h"
#include "terms/hint_drawer.h"
#include "text/subword_cache.h"

namespace nmt {

// The pairs that a run trains on, in their order. Safe to share between threads.
class Corpus {
 public:
  Corpus(std::unique_ptr<CorpusCache> cache, const DataConfig& data, const TextPipeline& pipeline, int threads = 1);

  int64_t size() const { return order_.epoch_size(); }
  const PairOrder& order() const { return order_; }
  const CorpusSummary& summary() const { return cache_->summary(); }

  // Its augmentation is a function of `key`.
  TokenPair pair(int64_t number, uint64_t key = 0) const;
  // Pairs as they are stored, mixed as in training, until their targets have two million tokens.
  std::vector<TokenPair> sample() const;
  // With subword sampling, this draws a new split; see with_sampling_seed().
  TokenPair resampled(TokenPair pair) const;
  bool samples_subwords() const { return source_sampling_ || target_sampling_; }
  bool changes_pairs() const { return pipeline_ != nullptr; }

  PairShape longest() const { return longest_; }  // No pair exceeds it on either side, however it is changed.
  int64_t total_cost() const { return summary().total_cost; }
  CorpusSize extent() const { return {size(), total_cost(), longest_}; }

 private:
  struct Decoded {
    EncodedLine source;
    EncodedLine target;
    TextPair text;  // Without prefixes and tags.
    bool has_protected_tokens = false;

    bool starts_like(const Decoded& other) const;
  };

  size_t part_of(int64_t number) const;
  std::optional<Decoded> decode(const TokenPair& pair, size_t part) const;
  std::optional<Decoded> decode(int64_t number) const { return decode(cache_->pair(number), part_of(number)); }
  void learn_hints(int threads);
  void index_sources(int threads);
  std::string match_for(const Decoded& own, TextPair& pair, RandomStream& random) const;
  TokenPair augment(TokenPair pair, int64_t number, uint64_t key) const;

  std::unique_ptr<CorpusCache> cache_;
  PairOrder order_;
  PairShape longest_;
  std::optional<SubwordSampling> source_sampling_;
  std::optional<SubwordSampling> target_sampling_;
  AugmentationConfig augmentation_;
  std::unique_ptr<const TextPipeline> pipeline_;  // The rest is only for changing pairs.
  std::unique_ptr<const SubwordCache> source_subwords_;
  std::unique_ptr<const SubwordCache> target_subwords_;
  std::vector<int64_t> part_starts_;
  std::vector<TokenPair> prefixes_;  // By part.
  std::set<TokenId> numbered_ids_;   // Of the source.
  std::set<TokenId> protected_ids_;  // The source's other ones.
  std::unique_ptr<const HintDrawer> hints_;
  std::unique_ptr<const MatchIndex> matches_;
  int64_t pairs_for_a_unit_ = 1;  // In that index.
};

// How often a model must write each token of the targets' vocabulary.
std::vector<int64_t> count_labels(std::span<const TokenPair> pairs, int64_t vocabulary);

}  // namespace nmt
