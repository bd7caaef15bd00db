#pragma once

#include "data/corpus_cache.h"
#include "data/pair_order.h"
#include "text/subword_cache.h"

namespace nmt {

// The pairs that a run trains on, in their order. Safe to share between threads.
class Corpus {
 public:
  Corpus(std::unique_ptr<CorpusCache> cache, const DataConfig& data, const TextPipeline& pipeline);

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

  std::optional<Decoded> decode(const TokenPair& pair, size_t part) const;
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
};

// How often a model must write each token of the targets' vocabulary.
std::vector<int64_t> count_labels(std::span<const TokenPair> pairs, int64_t vocabulary);

}  // namespace nmt
