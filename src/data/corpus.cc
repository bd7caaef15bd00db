#include "data/corpus.h"

#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "base/units.h"
#include "data/augmentation.h"
#include "text/source_marks.h"

namespace nmt {
namespace {

constexpr int64_t kTokensInASample = 2'000'000;
constexpr int64_t kMostIndexedPairs = 2'000'000;
constexpr int64_t kRoomForHints = 32;   // Tokens.
constexpr double kSharePoor = 0.05;     // Of the matches, so that a model doesn't copy blindly.
constexpr double kShareReworded = 0.5;  // A model that knows its corpus by heart would have no use for the others.

bool has_unknown(const Tokenizer& side, TokenSpan ids) {
  return std::ranges::count(ids, side.vocabulary().unknown_id()) > 0;
}

// Sampled splits and augmented pairs are longer. The batch size search must know by how much, so they get a bound.
int64_t room_for_sampling(int64_t longest, int64_t marks, std::optional<int64_t> limit) {
  return std::min(2 * (longest - marks), limit.value_or(INT64_MAX)) + marks;
}

std::optional<SubwordSampling> sampling_of(const DataConfig& data, SubwordSide SubwordConfig::* side,
                                           const Tokenization& tokenization) {
  if (tokenization.opennmt) return tokenization.opennmt->sampling;
  return data.subwords ? (*data.subwords.*side).sampling : std::nullopt;
}

}  // namespace

std::vector<double> DataConfig::weights_for(const std::vector<int64_t>& sizes) const {
  if (!train_files_temperature) return train_files_weights;
  std::vector<double> weights;
  weights.reserve(sizes.size());
  for (const int64_t size : sizes) weights.push_back(std::pow(size, 1 / *train_files_temperature));
  return weights;
}

Corpus::Corpus(std::unique_ptr<CorpusCache> cache, const DataConfig& data, const TextPipeline& pipeline, int threads)
    : cache_(std::move(cache)),
      order_(summary().part_sizes, data.weights_for(summary().part_sizes)),
      longest_(summary().longest),
      source_sampling_(sampling_of(data, &SubwordConfig::source, data.source_tokenization)),
      target_sampling_(sampling_of(data, &SubwordConfig::target, data.target_tokenization)),
      augmentation_(data.augmentation) {
  const bool augments = augmentation_ != AugmentationConfig();
  if (source_sampling_ || augments) {
    longest_.source = std::max(longest_.source, room_for_sampling(longest_.source, pipeline.source_controls.count(),
                                                                  data.maximum_features_length));
  }
  if (augmentation_.matches > 0) longest_.source += summary().longest.target;
  if (augmentation_.terms > 0) longest_.source += kRoomForHints;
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
  if (!data.marks.empty()) learn_hints(threads);
  if (augmentation_.matches > 0) index_sources(threads);
}

void Corpus::learn_hints(int threads) {
  std::vector<TextPair> texts;
  for (int64_t position = 0, tokens = 0; position < size() && tokens < kTokensInASample; ++position) {
    const int64_t number = order_.pair_at(kDefaultSeed, 0, position);
    const TokenPair pair = cache_->pair(number);
    tokens += pair.shape().target;
    if (auto decoded = decode(pair, part_of(number))) texts.push_back(std::move(decoded->text));
  }
  hints_ = std::make_unique<HintDrawer>(texts, threads);
}

void Corpus::index_sources(int threads) {
  const int64_t pairs = part_starts_.back();
  pairs_for_a_unit_ = divide_rounding_up(pairs, kMostIndexedPairs);
  std::vector<MatchWords> units(divide_rounding_up(pairs, pairs_for_a_unit_));
  parallel_for(units.size(), threads, [&](size_t unit) {
    if (const auto decoded = decode(static_cast<int64_t>(unit) * pairs_for_a_unit_))
      units[unit] = words_to_match(decoded->text.source);
  });
  matches_ = std::make_unique<MatchIndex>(std::move(units));
}

size_t Corpus::part_of(int64_t number) const {
  return std::ranges::upper_bound(part_starts_, number) - part_starts_.begin() - 1;
}

// What follows the source of `pair`, which is `own` after its other changes. Empty without a match. A pair with the
// same source is none, as in translation, where that needs no model.
std::string Corpus::match_for(const Decoded& own, TextPair& pair, RandomStream& random) const {
  std::string translation;
  const auto may_take = [&](uint32_t unit) {
    auto other = decode(unit * pairs_for_a_unit_);
    if (!other || !other->starts_like(own) || other->text.source == own.text.source) return false;
    translation = std::move(other->text.target);
    return true;
  };
  if (!matches_->closest(words_to_match(pair.source), may_take)) return "";
  if (random.uniform() < kSharePoor)
    may_take(static_cast<uint32_t>(random.below(part_starts_.back()) / pairs_for_a_unit_));
  if (random.uniform() < kShareReworded && !own.has_protected_tokens) hints_->reword(pair, translation, random);
  return match_suffix(pair.source, translation);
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
  RandomStream random(derive_key(key, "hints and matches"));
  const bool gets_hints = random.uniform() < augmentation_.terms;
  const bool gets_match = random.uniform() < augmentation_.matches;
  if (!gets_hints && !gets_match && !augmentation.changes_text(std::ranges::any_of(pair.source, [&](TokenId id) {
        return numbered_ids_.contains(id);
      })))
    return pair;
  const size_t part = part_of(number);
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
  TextPair text = augmentation.apply(own->text, !own->has_protected_tokens, other_pair);
  const std::string match = gets_match ? match_for(*own, text, random) : "";
  if (gets_hints && !own->has_protected_tokens) text = hints_->with_some_hints(text, random);
  text = augmentation.renumber({text.source + match, text.target});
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
  int64_t target_tokens = kTokensInASample;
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
