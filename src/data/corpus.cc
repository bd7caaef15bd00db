#include "data/corpus.h"

#include <cmath>
#include <numeric>

#include "data/augmentation.h"

namespace nmt {
namespace {

bool has_unknown(const Tokenizer& side, TokenSpan ids) {
  return std::ranges::count(ids, side.vocabulary().unknown_id()) > 0;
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
    prefixes_.push_back({pipeline.encode_prefix(Side::kSource, files.prefixes.source),
                         pipeline.encode_prefix(Side::kTarget, files.prefixes.target)});
  }
  for (const std::string& token : pipeline.protected_tokens)
    (NumberedToken::parse(token) ? numbered_ids_ : protected_ids_).insert(pipeline.source.vocabulary().id(token));
}

// None for a pair whose text can't be had back.
std::optional<Corpus::Decoded> Corpus::decode(const TokenPair& pair, size_t part) const {
  if (has_unknown(pipeline_->source, pair.source) || has_unknown(pipeline_->target, pair.target)) return std::nullopt;
  Decoded decoded{pipeline_->locate(Side::kSource, pair.source, prefixes_[part].source),
                  pipeline_->locate(Side::kTarget, pair.target, prefixes_[part].target)};
  decoded.text = {source_subwords_->decode(decoded.source.text()), target_subwords_->decode(decoded.target.text())};
  decoded.has_protected_tokens =
      std::ranges::any_of(decoded.source.text(), [&](TokenId id) { return protected_ids_.contains(id); });
  return decoded;
}

bool Corpus::Decoded::starts_like(const Decoded& other) const {
  return std::ranges::equal(source.before_text(), other.source.before_text()) &&
         std::ranges::equal(target.before_text(), other.target.before_text());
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
    if (!other || !other->starts_like(*own) || other->has_protected_tokens) return std::nullopt;
    joined = shape;
    return other->text;
  };
  const TextPair text = augmentation.apply(own->text, !own->has_protected_tokens, other_pair);
  const TokenIds source = source_subwords_->encode(text.source);
  const TokenIds target = target_subwords_->encode(text.target);
  if (source.empty() || target.empty() || has_unknown(pipeline.source, source) || has_unknown(pipeline.target, target))
    return pair;
  const TokenPair changed{own->source.with_text(source), own->target.with_text(target)};
  return longest_.covering(changed.shape()) == longest_ ? changed : pair;
}

TokenPair Corpus::pair(int64_t number, uint64_t key) const {
  return pipeline_ ? augment(cache_->pair(number), number, key) : cache_->pair(number);
}

std::vector<TokenPair> Corpus::sample() const {
  int64_t target_tokens = 2'000'000;
  std::vector<TokenPair> pairs;
  for (int64_t position = 0; position < size() && target_tokens > 0; ++position)
    target_tokens -= pairs.emplace_back(cache_->pair(order_.pair_at(kDefaultSeed, 0, position))).shape().target;
  return pairs;
}

std::vector<int64_t> count_labels(std::span<const TokenPair> pairs, int64_t vocabulary) {
  std::vector<int64_t> counts(vocabulary);
  for (const TokenPair& pair : pairs) {
    for (const TokenId id : pair.target) ++counts[id];
  }
  counts[kEosId] += std::ssize(pairs);
  return counts;
}

TokenPair Corpus::resampled(TokenPair pair) const {
  if (source_sampling_) {
    TokenIds ids = pipeline_->resample(Side::kSource, pair.source, *source_sampling_);
    if (std::ssize(ids) <= longest_.source) pair.source = std::move(ids);
  }
  if (target_sampling_) {
    TokenIds ids = pipeline_->resample(Side::kTarget, pair.target, *target_sampling_);
    if (std::ssize(ids) < longest_.target) pair.target = std::move(ids);
  }
  return pair;
}

}  // namespace nmt
