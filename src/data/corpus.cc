#include "data/corpus.h"

namespace nmt {
namespace {

int64_t special_tokens_in(SequenceControls marks) { return (marks.start ? 1 : 0) + (marks.end ? 1 : 0); }

// Sampled splits are longer. The batch size search must know by how much, so they get a bound.
int64_t room_for_sampling(int64_t longest, int64_t marks, std::optional<int64_t> limit) {
  return std::min(2 * (longest - marks), limit.value_or(INT64_MAX)) + marks;
}

}  // namespace

Corpus::Corpus(std::unique_ptr<CorpusCache> cache, const DataConfig& data, const TextCodec& codec)
    : cache_(std::move(cache)), order_(summary().part_sizes, data.train_files_weights), longest_(summary().longest) {
  if (!data.subwords) return;
  source_sampling_ = data.subwords->source.sampling;
  target_sampling_ = data.subwords->target.sampling;
  if (source_sampling_)
    longest_.source =
        room_for_sampling(longest_.source, special_tokens_in(codec.source_controls), data.maximum_features_length);
  if (target_sampling_) longest_.target = room_for_sampling(longest_.target, 1, data.maximum_labels_length);
  if (source_sampling_ || target_sampling_) codec_ = codec;
}

TokenPair Corpus::pair(int64_t number) const {
  TokenPair pair = cache_->pair(number);
  if (!codec_) return pair;
  if (source_sampling_) {
    const SequenceControls marks = codec_->source_controls;
    const auto words =
        TokenSpan(pair.source).subspan(marks.start ? 1 : 0, pair.source.size() - special_tokens_in(marks));
    TokenIds ids = codec_->add_bos_and_eos(codec_->resample(codec_->source, words, *source_sampling_));
    if (!ids.empty() && std::ssize(ids) <= longest_.source) pair.source = std::move(ids);
  }
  if (target_sampling_) {
    TokenIds ids = codec_->resample(codec_->target, pair.target, *target_sampling_);
    if (!ids.empty() && std::ssize(ids) < longest_.target) pair.target = std::move(ids);
  }
  return pair;
}

}  // namespace nmt
