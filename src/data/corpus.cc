#include "data/corpus.h"

#include <cmath>
#include <numeric>

#include "data/augmentation.h"

namespace nmt {
namespace {

TokenSpan without_bos_and_eos(TokenSpan source, SequenceControls controls) {
  return source.subspan(controls.start ? 1 : 0, source.size() - controls.count());
}

// Sampled splits and augmented pairs are longer. The batch size search must know by how much, so they get a bound.
int64_t room_for_sampling(int64_t longest, int64_t marks, std::optional<int64_t> limit) {
  return std::min(2 * (longest - marks), limit.value_or(INT64_MAX)) + marks;
}

}  // namespace

std::vector<double> DataConfig::weights_for(const std::vector<int64_t>& sizes) const {
  if (!train_files_temperature) return train_files_weights;
  std::vector<double> weights;
  weights.reserve(sizes.size());
  for (const int64_t size : sizes) weights.push_back(std::pow(size, 1 / *train_files_temperature));
  return weights;
}

Corpus::Corpus(std::unique_ptr<CorpusCache> cache, const DataConfig& data, const TextPipeline& pipeline)
    : cache_(std::move(cache)),
      order_(summary().part_sizes, data.weights_for(summary().part_sizes)),
      longest_(summary().longest),
      source_sampling_(data.subwords ? data.subwords->source.sampling : std::nullopt),
      target_sampling_(data.subwords ? data.subwords->target.sampling : std::nullopt),
      augmentation_(data.augmentation) {
  const bool augments = augmentation_ != AugmentationConfig();
  if (source_sampling_ || augments) {
    longest_.source = std::max(longest_.source, room_for_sampling(longest_.source, pipeline.source_controls.count(),
                                                                  data.maximum_features_length));
  }
  if (target_sampling_ || augments)
    longest_.target = std::max(longest_.target, room_for_sampling(longest_.target, 1, data.maximum_labels_length));
  if (!samples_subwords() && !augments && !pipeline.masker.is_on()) return;
  pipeline_ = std::make_unique<TextPipeline>(pipeline);
  source_subwords_ = std::make_unique<SubwordCache>(pipeline_->source);
  target_subwords_ = std::make_unique<SubwordCache>(pipeline_->target);
  part_starts_ = {0};
  std::partial_sum(summary().part_sizes.begin(), summary().part_sizes.end(), std::back_inserter(part_starts_));
  for (const ParallelFiles& files : data.train_files) {
    prefix_lengths_.emplace_back(pipeline.encode_prefix(pipeline.source, files.prefixes.source).size(),
                                 pipeline.encode_prefix(pipeline.target, files.prefixes.target).size());
  }
  for (const std::string& token : pipeline.protected_tokens)
    (NumberedToken::parse(token) ? numbered_ids_ : protected_ids_).insert(pipeline.source.vocabulary().id(token));
}

// None for a pair whose text can't be had back.
std::optional<Corpus::Decoded> Corpus::decode(const TokenPair& pair, size_t part) const {
  const TextPipeline& pipeline = *pipeline_;
  Decoded decoded;
  const auto take_start = [&](const Tokenizer& side, TokenSpan ids, size_t prefix, TokenIds& start) {
    while (prefix < ids.size() && pipeline.is_tag(side, side.vocabulary().tokens()[ids[prefix]]) &&
           !NumberedToken::parse(side.vocabulary().tokens()[ids[prefix]]))
      ++prefix;
    start.assign(ids.begin(), ids.begin() + static_cast<int64_t>(prefix));
    return std::ranges::count(ids, side.vocabulary().unknown_id()) == 0;
  };
  const TokenSpan source = without_bos_and_eos(pair.source, pipeline.source_controls);
  if (!take_start(pipeline.source, source, prefix_lengths_[part].first, decoded.start.source) ||
      !take_start(pipeline.target, pair.target, prefix_lengths_[part].second, decoded.start.target))
    return std::nullopt;
  const TokenSpan source_words = source.subspan(decoded.start.source.size());
  decoded.text = {source_subwords_->decode(source_words),
                  target_subwords_->decode(TokenSpan(pair.target).subspan(decoded.start.target.size()))};
  decoded.has_protected_tokens =
      std::ranges::any_of(source_words, [&](TokenId id) { return protected_ids_.contains(id); });
  return decoded;
}

// A result that is too long, or has what the vocabulary lacks, is given up.
TokenPair Corpus::augment(TokenPair pair, int64_t number, uint64_t key) const {
  const TextPipeline& pipeline = *pipeline_;
  Augmentation augmentation(augmentation_, pipeline.masker.is_on(), key);
  if (!augmentation.changes_text(
          std::ranges::any_of(pair.source, [&](TokenId id) { return numbered_ids_.contains(id); })))
    return pair;
  const size_t part = std::ranges::upper_bound(part_starts_, number) - part_starts_.begin() - 1;
  const auto own = decode(pair, part);
  if (!own) return pair;
  PairShape joined = pair.shape();
  const auto other_pair = [&](uint64_t bits) -> std::optional<TextPair> {
    const TokenPair tokens = cache_->pair(part_starts_[part] + static_cast<int64_t>(bits % summary().part_sizes[part]));
    const PairShape shape{joined.source + tokens.shape().source, joined.target + tokens.shape().target};
    const auto other = longest_.covering(shape) == longest_ ? decode(tokens, part) : std::nullopt;
    if (!other || other->start != own->start || other->has_protected_tokens) return std::nullopt;
    joined = shape;
    return other->text;
  };
  const TextPair text = augmentation.apply(own->text, !own->has_protected_tokens, other_pair);
  TokenPair changed = own->start;
  const auto append = [](const Tokenizer& side, const TokenIds& words, TokenIds& ids) {
    ids.insert(ids.end(), words.begin(), words.end());
    return !words.empty() && std::ranges::count(words, side.vocabulary().unknown_id()) == 0;
  };
  if (!append(pipeline.source, source_subwords_->encode(text.source), changed.source) ||
      !append(pipeline.target, target_subwords_->encode(text.target), changed.target))
    return pair;
  changed.source = pipeline.add_bos_and_eos(std::move(changed.source));
  return longest_.covering(changed.shape()) == longest_ ? changed : pair;
}

TokenPair Corpus::pair(int64_t number, uint64_t key) const {
  return pipeline_ ? augment(cache_->pair(number), number, key) : cache_->pair(number);
}

TokenPair Corpus::resampled(TokenPair pair) const {
  if (source_sampling_) {
    const TokenSpan words = without_bos_and_eos(pair.source, pipeline_->source_controls);
    TokenIds ids = pipeline_->add_bos_and_eos(pipeline_->resample(pipeline_->source, words, *source_sampling_));
    if (!ids.empty() && std::ssize(ids) <= longest_.source) pair.source = std::move(ids);
  }
  if (target_sampling_) {
    TokenIds ids = pipeline_->resample(pipeline_->target, pair.target, *target_sampling_);
    if (!ids.empty() && std::ssize(ids) < longest_.target) pair.target = std::move(ids);
  }
  return pair;
}

}  // namespace nmt
