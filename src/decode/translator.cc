#include "decode/translator.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "decode/sampling.h"
#include "model/incremental_decoder.h"

namespace nmt {

std::vector<std::vector<Hypothesis>> decode_batch(const Transformer& model, const PackedSentences& source,
                                                  const DecodingConfig& decoding, int64_t n_best,
                                                  std::vector<uint64_t> sampling_keys, const TokenIds& prefix) {
  IncrementalDecoder decoder(model, source);
  const int64_t beam_width = model.parameters().weights().is_cpu() || decoding.samples() ? 0 : decoding.beam_width;
  bool has_started = false;
  ExtendFunction extend = [&](std::span<const int32_t> parents, TokenSpan tokens, const TokenRequest& request) {
    if (std::exchange(has_started, true)) return decoder.extend(parents, tokens, request, beam_width);
    TokenIds forced(tokens.size(), model.start_token());
    for (const TokenId token : prefix) {
      decoder.extend(parents, forced, {1});
      std::ranges::fill(forced, token);
    }
    return decoder.extend(parents, forced, request, beam_width);
  };
  if (decoding.samples()) extend = sampling_from(std::move(extend), decoding, std::move(sampling_keys));
  return beam_search(source.count(), decoding, n_best, extend);
}

int64_t decoding_batch_tokens(const Transformer& model, const DecodingConfig& decoding, int64_t free_bytes) {
  constexpr int64_t kShortSentence = 8;
  constexpr int64_t kCacheRowsPerToken = 3;  // A translation may be longer than its source, and a cache grows in steps.
  constexpr int64_t kEnough = 16384;         // Past this, the host's part of a step outweighs the launches.
  const StackSpec& decoder = model.spec().decoder;
  const int64_t cache_row = decoder.num_layers * 2 * decoder.attention_width() *
                            static_cast<int64_t>(c10::elementSize(model.parameters().type()));
  const int64_t logits = model.output_layer().outputs() * int64_t{sizeof(float)};
  const int64_t per_token =
      cache_row + decoding.beam_width * (kCacheRowsPerToken * cache_row + logits / kShortSentence);
  return std::min(free_bytes / 2 / per_token, kEnough);
}

Translator::Translator(const Transformer& model, const TextCodec& codec, const DecodingConfig& decoding,
                       BatchLimit batch, int64_t n_best, Prefixes prefixes)
    : model_(model),
      codec_(codec),
      decoding_(decoding),
      batch_(batch),
      n_best_(n_best),
      prefixes_(std::move(prefixes)) {}

std::vector<std::vector<Translation>> Translator::translate(std::span<const std::string> lines,
                                                            const SplitListener& on_split) {
  std::vector<TokenIds> sources;
  std::vector<int64_t> order;  // Of the lines that aren't blank: by length, so that a batch ends together.
  for (const std::string& line : lines) {
    sources.push_back(codec_.encode_source(line, prefixes_.source, &cut_sources_));
    if (!sources.back().empty()) order.push_back(std::ssize(sources) - 1);
  }
  std::ranges::stable_sort(order, {}, [&](int64_t line) { return sources[line].size(); });
  std::vector<int64_t> costs;
  costs.reserve(order.size());
  for (const int64_t line : order) costs.push_back(cost_in(batch_.unit, {std::ssize(sources[line]), 0}));

  std::vector<std::vector<Translation>> translations(lines.size(), std::vector<Translation>(n_best_));
  const auto translate_part = [&](IndexRange part) {
    PackedSentences source;
    std::vector<uint64_t> keys;
    for (int64_t i = part.begin; i < part.end; ++i) {
      source.add(sources[order[i]]);
      keys.push_back(derive_key(decoding_.sampling_seed, lines_done_ + order[i]));
    }
    const auto results =
        decode_batch(model_, source, decoding_, n_best_, keys, codec_.encode_prefix(codec_.target, prefixes_.target));
    for (int64_t i = 0; i < part.size(); ++i) {
      cut_translations_ += results[i].front().cut_short ? 1 : 0;
      std::ranges::transform(results[i], translations[order[part.begin + i]].begin(),
                             [&](const Hypothesis& hypothesis) {
                               return Translation{codec_.target.decode(hypothesis.tokens), hypothesis.log_probability};
                             });
    }
  };
  if (const auto failed = run_in_micro_batches(costs, batch_.size, translate_part, on_split)) {
    throw RunError(
        "out of memory while translating line {} alone ({} tokens, beam {}). Free some memory or raise "
        "train.memory_limit; or lower params.beam_width, or split the line.",
        lines_done_ + order[*failed] + 1, sources[order[*failed]].size(), decoding_.beam_width);
  }
  lines_done_ += std::ssize(lines);
  return translations;
}

void Translator::report_cut_lines() const {
  if (cut_sources_ > 0) {
    log::warning("{} line(s) were cut to their first {} tokens. Split them into sentences.", cut_sources_,
                 TextCodec::kMostInputTokens);
  }
  if (cut_translations_ > 0) {
    log::warning("{} of {} translations were cut at params.maximum_decoding_length ({} tokens).", cut_translations_,
                 lines_done_, decoding_.maximum_decoding_length);
  }
}

}  // namespace nmt
