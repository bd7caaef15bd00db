#pragma once

#include "data/corpus_cache.h"
#include "data/pair_order.h"

namespace nmt {

// The pairs that a run trains on, in their order. Safe to share between threads.
class Corpus {
 public:
  Corpus(std::unique_ptr<CorpusCache> cache, const DataConfig& data, const TextCodec& codec);

  int64_t size() const { return order_.epoch_size(); }
  const PairOrder& order() const { return order_; }
  const CorpusSummary& summary() const { return cache_->summary(); }

  // With subword sampling, this draws a new split; see with_sampling_seed().
  TokenPair pair(int64_t number) const;
  bool samples_subwords() const { return codec_.has_value(); }

  PairShape longest() const { return longest_; }  // No pair exceeds it on either side, however it is split.
  int64_t total_cost() const { return summary().total_cost; }

 private:
  std::unique_ptr<CorpusCache> cache_;
  PairOrder order_;
  PairShape longest_;
  std::optional<SubwordSampling> source_sampling_;
  std::optional<SubwordSampling> target_sampling_;
  std::optional<TextCodec> codec_;  // Only for sampling.
};

}  // namespace nmt
