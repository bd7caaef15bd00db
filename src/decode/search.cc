#include "decode/search.h"

#include <algorithm>
#include <ranges>

#include "decode/repetition.h"
#include "decode/sampling.h"
#include "model/alignments.h"
#include "model/incremental_decoder.h"

namespace nmt {
namespace {

ExtendFunction without_token(ExtendFunction extend, TokenId banned) {
  return
      [extend = std::move(extend), banned](std::span<const int32_t> parents, TokenSpan tokens, TokenRequest request) {
        ++request.count;
        TopTokens top = extend(parents, tokens, request);
        std::ranges::replace(top.ids, banned, kPadId);
        return top;
      };
}

// Its first call gives the model its own start token, and then the prefix.
ExtendFunction after_prefix(IncrementalDecoder& decoder, TokenId start, const TokenIds& prefix, int64_t beam_ahead) {
  return [&, start, beam_ahead, has_started = false](std::span<const int32_t> parents, TokenSpan tokens,
                                                     const TokenRequest& request) mutable {
    if (std::exchange(has_started, true)) return decoder.extend(parents, tokens, request, beam_ahead);
    TokenIds forced(tokens.size(), start);
    for (const TokenId token : prefix) {
      decoder.extend(parents, forced, {1});
      std::ranges::fill(forced, token);
    }
    return decoder.extend(parents, forced, request, beam_ahead);
  };
}

std::vector<std::vector<Hypothesis>> search(const Ensemble& models, const PackedSentences& source,
                                            const TranslateOptions& options, int64_t n_best,
                                            std::vector<uint64_t> sampling_keys, const SearchRules& rules) {
  const Transformer& model = models.first();
  IncrementalDecoder decoder(models, source, rules.shortlists);
  const bool runs_ahead = !model.parameters().weights().is_cpu() && !options.samples() && !avoids_repetition(options) &&
                          !rules.wants_tokens;
  ExtendFunction extend = after_prefix(decoder, model.start_token(), rules.prefix, runs_ahead ? options.beam_width : 0);
  if (avoids_repetition(options)) {
    TokenIds start = rules.prefix;
    start.insert(start.begin(), model.start_token());
    extend = avoiding_repetition(std::move(extend), options, start);
  }
  if (rules.bans_unknown)
    extend = without_token(std::move(extend), static_cast<TokenId>(model.vocabulary().target - 1));
  if (rules.constrain) extend = rules.constrain(std::move(extend));
  if (options.samples()) extend = sampling_from(std::move(extend), options, std::move(sampling_keys));
  return beam_search(source.count(), options, n_best, extend);
}

constexpr int64_t kHypothesesCompared = 4;

// Each gets them, since a coverage penalty may yet put another first.
void note_rivals(std::span<Hypothesis> best) {
  for (Hypothesis& each : best) {
    for (const Hypothesis& other : best) {
      if (&other != &each && std::isfinite(other.score)) each.rivals.push_back(other.tokens);
    }
  }
}

// One pass for each rank, so that none is larger than the search's first.
void add_alignments(const Ensemble& models, const PackedSentences& source, const TokenIds& prefix,
                    std::vector<std::vector<Hypothesis>>& results) {
  for (size_t rank = 0; rank < results.front().size(); ++rank) {
    Batch batch;
    for (int64_t i = 0; i < source.count(); ++i) {
      TokenIds target = prefix;
      target.insert(target.end(), results[i][rank].tokens.begin(), results[i][rank].tokens.end());
      batch.add(i, TokenSpan(source.ids).subspan(source.offsets[i], source.length(i)), target);
    }
    for (size_t i = 0; Alignment& each : align(models, batch)) results[i++][rank].alignment = std::move(each);
  }
}

// Wu et al. (2016): a source token costs the log of the attention that it got, if that is under 1 in all.
void rank_by_coverage(std::vector<Hypothesis>& hypotheses, double weight) {
  constexpr float kLeastAttention = 1e-20F;
  for (Hypothesis& hypothesis : hypotheses) {
    for (size_t column = 0; column < hypothesis.alignment.front().size(); ++column) {
      float sum = kLeastAttention;
      for (const std::vector<float>& row : hypothesis.alignment) sum += row[column];
      hypothesis.score += weight * std::log(std::min(sum, 1.0F));
    }
  }
  std::ranges::stable_sort(hypotheses, std::greater<>(), &Hypothesis::score);
}

}  // namespace

std::vector<std::vector<Hypothesis>> decode_batch(const Ensemble& models, const PackedSentences& source,
                                                  const TranslateOptions& options, std::vector<uint64_t> sampling_keys,
                                                  const SearchRules& rules) {
  const bool ranks_again = options.coverage_penalty > 0 && options.beam_width > 1;
  const int64_t kept = ranks_again ? options.beam_width : options.translations_wanted();
  const int64_t compared = options.wants_assessments ? std::min(options.beam_width, kHypothesesCompared) : 1;
  auto results = search(models, source, options, std::max(kept, compared), std::move(sampling_keys), rules);
  for (std::vector<Hypothesis>& hypotheses : results) {
    note_rivals(std::span(hypotheses).first(compared));
    hypotheses.resize(kept);
  }
  const auto has_unknown = [&](const Hypothesis& each) {
    return std::ranges::count(each.tokens, models.first().vocabulary().target - 1) > 0;
  };
  if (ranks_again || options.wants_alignments ||
      (options.replace_unknown_target && std::ranges::any_of(results | std::views::join, has_unknown)))
    add_alignments(models, rules.plain_source.count() > 0 ? rules.plain_source : source, rules.prefix, results);
  for (std::vector<Hypothesis>& hypotheses : results) {
    if (ranks_again) rank_by_coverage(hypotheses, options.coverage_penalty);
    hypotheses.resize(options.translations_wanted());
  }
  return results;
}

int64_t decoding_batch_tokens(const Transformer& model, const TranslateOptions& options, int64_t free_bytes) {
  constexpr int64_t kShortSentence = 8;
  constexpr int64_t kCacheRowsPerToken = 3;  // A translation may be longer than its source, and a cache grows in steps.
  constexpr int64_t kEnough = 16384;         // Past this, the host's part of a step outweighs the launches.
  const StackSpec& decoder = model.spec().decoder;
  const int64_t cache_row = decoder.num_layers * 2 * decoder.attention_width() *
                            static_cast<int64_t>(c10::elementSize(model.parameters().type()));
  const int64_t logits = model.output_layer().outputs() * int64_t{sizeof(float)};
  const int64_t per_token = cache_row + options.beam_width * (kCacheRowsPerToken * cache_row + logits / kShortSentence);
  return std::min(free_bytes / 2 / per_token, kEnough);
}

}  // namespace nmt
