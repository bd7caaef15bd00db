#include "translate/translator.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "base/utf8.h"
#include "decode/sampling.h"
#include "model/alignments.h"
#include "model/incremental_decoder.h"
#include "text/protected_tokens.h"
#include "translate/constraints.h"
#include "translate/line_alignment.h"

namespace nmt {
namespace {

constexpr int64_t kMostLinesNamed = 100;  // Of those that someone must check by hand.

// One word in capitals is more likely a name or a formula, so there must be two.
bool is_in_capitals(const std::string& text, const TextPipeline& pipeline) {
  if (text != utf8::to_upper(text) || text == utf8::to_lower(text)) return false;
  const auto is_there = [&](const std::string& token) {
    return token != utf8::to_lower(token) && text.find(token) != std::string::npos;
  };
  if (std::ranges::any_of(pipeline.protected_tokens, is_there)) return false;
  std::u32string letters = utf8::decode(text);
  std::ranges::replace_if(
      letters, [](char32_t letter) { return std::u32string_view(U".,:;!?｟｠").find(letter) != std::u32string::npos; },
      U' ');
  return std::ranges::count_if(utf8::split_on_space(letters), [](std::u32string_view word) {
           return word.size() > 1 && std::ranges::all_of(word, [](char32_t letter) {
                    return u_isalpha(static_cast<UChar32>(letter)) != 0;
                  });
         }) > 1;
}

std::string in_sentence_case(const std::string& text, const std::string& language) {
  std::u32string letters = utf8::decode(utf8::to_lower(text, language));
  const std::u32string capitals = utf8::decode(text);
  const auto first = std::ranges::mismatch(letters, capitals);
  if (first.in1 != letters.end() && first.in2 != capitals.end()) *first.in1 = *first.in2;
  return utf8::encode(letters);
}

int64_t sentence_limit(const TranslateOptions& decoding, int64_t longest_trained) {
  return longest_in_one_piece(decoding.maximum_decoding_length, longest_trained);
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
                                                  const TranslateOptions& decoding, int64_t n_best,
                                                  std::vector<uint64_t> sampling_keys, const TokenIds& prefix,
                                                  const TextPipeline* pipeline) {
  const Transformer& model = models.first();
  std::optional<IncrementalDecoder> decoder(std::in_place, models, source);
  const int64_t beam_width = model.parameters().weights().is_cpu() || decoding.samples() ? 0 : decoding.beam_width;
  bool has_started = false;
  ExtendFunction extend = [&](std::span<const int32_t> parents, TokenSpan tokens, const TokenRequest& request) {
    if (std::exchange(has_started, true)) return decoder->extend(parents, tokens, request, beam_width);
    TokenIds forced(tokens.size(), model.start_token());
    for (const TokenId token : prefix) {
      decoder->extend(parents, forced, {1});
      std::ranges::fill(forced, token);
    }
    return decoder->extend(parents, forced, request, beam_width);
  };
  // A published model has learnt to write the unknown token for the characters that it lacks.
  if (pipeline != nullptr && pipeline->has_subwords() && !decoding.replace_unknown_target)
    extend = without_token(std::move(extend), pipeline->target.vocabulary().unknown_id());
  if (pipeline != nullptr && pipeline->masker.is_on())
    extend = keeping_placeholders(std::move(extend), *pipeline, source);
  if (decoding.samples()) extend = sampling_from(std::move(extend), decoding, std::move(sampling_keys));
  const bool ranks_again = decoding.coverage_penalty > 0 && decoding.beam_width > 1;
  auto results = beam_search(source.count(), decoding, ranks_again ? decoding.beam_width : n_best, extend);
  decoder.reset();
  const auto has_unknown = [&](const Hypothesis& each) {
    return std::ranges::count(each.tokens, model.vocabulary().target - 1) > 0;
  };
  if (ranks_again || decoding.wants_alignments ||
      (decoding.replace_unknown_target && std::ranges::any_of(results | std::views::join, has_unknown)))
    add_alignments(models, source, prefix, results);
  for (std::vector<Hypothesis>& hypotheses : results) {
    if (ranks_again) rank_by_coverage(hypotheses, decoding.coverage_penalty);
    hypotheses.resize(n_best);
  }
  return results;
}

int64_t decoding_batch_tokens(const Transformer& model, const TranslateOptions& decoding, int64_t free_bytes) {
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

Translator::Translator(Ensemble models, const TextPipeline& pipeline, TranslateOptions decoding, BatchLimit batch,
                       int64_t longest_trained)
    : models_(std::move(models)),
      pipeline_(pipeline),
      decoding_(std::move(decoding)),
      batch_(batch),
      n_best_(decoding_.translations_wanted()),
      longest_trained_(longest_trained),
      prefixes_(decoding_.prefixes),
      splitter_(pipeline.masker, pipeline.protected_tokens, decoding_.languages.source) {}

SplitLine Translator::divide(std::string_view line, int64_t number) {
  const auto is_too_long = [&, limit = sentence_limit(decoding_, longest_trained_)](std::string_view text) {
    if (std::ssize(text) < limit / 2) return false;
    return text.size() > TextPipeline::kMostInputBytes ||
           std::ssize(pipeline_.encode_masked(Side::kSource, pipeline_.masker.mask(text).text, "", Purpose::kTraining)
                          .line()) > limit;
  };
  const bool wants_sentences = decoding_.split_sentences || is_too_long(line);
  SplitLine split = wants_sentences ? splitter_.into_sentences(line) : splitter_.into_branches(line);
  if (splitter_.shorten(split, is_too_long)) halved_sources_.add(number);
  return split;
}

Translator::Sentence Translator::prepare(const std::string& tag, std::string_view text, bool is_part_of_message,
                                         int64_t line, uint64_t sampling_key) {
  Sentence sentence{line, sampling_key, pipeline_.masker.mask(text, is_part_of_message)};
  const std::string& masked = sentence.masked.text;
  sentence.is_in_capitals = decoding_.match_capitals && is_in_capitals(masked, pipeline_);
  sentence.characters = {pipeline_.source,
                         sentence.is_in_capitals ? in_sentence_case(masked, decoding_.languages.source) : masked,
                         !decoding_.replace_unknown_target};
  const std::string& readable = sentence.characters.readable();
  if (!utf8::is_blank(readable)) sentence.text = tag + readable;
  sentence.encoded = pipeline_.encode_masked(Side::kSource, sentence.text, prefixes_.source);
  if (longest_trained_ > 0 && std::ssize(sentence.encoded.ids) > longest_familiar(longest_trained_))
    long_sources_.add(line);
  const auto [unread, is_in_doubt] = sentence.characters.restore("");  // It stands if nothing is left to translate.
  if (is_in_doubt && sentence.encoded.ids.empty()) lost_characters_.add(line);
  sentence.translations.resize(n_best_, {pipeline_.masker.unmask(sentence.masked, unread)});
  return sentence;
}

Translation Translator::finish(const Sentence& sentence, const Hypothesis& hypothesis, size_t target_prefix,
                               bool is_best) {
  const std::string& source = sentence.text;
  Alignment alignment =
      hypothesis.alignment.empty() ? Alignment() : between_texts(hypothesis.alignment, sentence.encoded, target_prefix);
  auto [text, is_in_doubt] =
      sentence.characters.restore(decoding_.replace_unknown_target && !alignment.empty()
                                      ? with_unknowns_replaced(hypothesis.tokens, alignment, pipeline_, source)
                                      : pipeline_.target.decode(hypothesis.tokens));
  if (is_in_doubt && is_best) lost_characters_.add(sentence.line);
  if (sentence.is_in_capitals) text = utf8::to_upper(text, decoding_.languages.target);
  if (!decoding_.wants_alignments) alignment.clear();
  return {pipeline_.masker.unmask(sentence.masked, text), hypothesis.log_probability, std::move(alignment)};
}

void Translator::decode(std::vector<Sentence>& sentences, const SplitListener& on_split) {
  std::vector<Sentence*> order;  // Those that aren't blank: by length, so that a batch ends together.
  for (Sentence& sentence : sentences) {
    if (!sentence.encoded.ids.empty()) order.push_back(&sentence);
  }
  std::ranges::stable_sort(order, {}, [](const Sentence* sentence) { return sentence->encoded.ids.size(); });
  std::vector<int64_t> costs;
  costs.reserve(order.size());
  for (const Sentence* sentence : order) costs.push_back(cost_in(batch_.unit, {std::ssize(sentence->encoded.ids), 0}));
  const auto translate_part = [&](IndexRange part) {
    PackedSentences source;
    std::vector<uint64_t> keys;
    for (int64_t i = part.begin; i < part.end; ++i) {
      source.add(order[i]->encoded.ids);
      keys.push_back(order[i]->sampling_key);
    }
    const TokenIds prefix = pipeline_.encode_prefix(Side::kTarget, prefixes_.target);
    const auto results = decode_batch(models_, source, decoding_, n_best_, keys, prefix, &pipeline_);
    for (int64_t i = 0; i < part.size(); ++i) {
      Sentence& sentence = *order[part.begin + i];
      if (results[i].front().cut_short) cut_translations_.add(sentence.line);
      for (int64_t rank = 0; rank < n_best_; ++rank)
        sentence.translations[rank] = finish(sentence, results[i][rank], prefix.size(), rank == 0);
    }
  };
  if (const auto failed = run_in_micro_batches(costs, batch_.size, translate_part, on_split)) {
    throw RunError(
        "out of memory while translating line {} alone ({} tokens, beam {}). Free some memory or raise "
        "train.memory_limit; or lower params.beam_width, or split the line.",
        order[*failed]->line, order[*failed]->encoded.ids.size(), decoding_.beam_width);
  }
}

std::vector<std::vector<Translation>> Translator::translate(std::span<const std::string> lines,
                                                            const SplitListener& on_split) {
  std::vector<SplitLine> splits;
  std::vector<Sentence> sentences;
  for (const std::string& line : lines) {
    const auto [tag, text] = pipeline_.take_tags(Side::kSource, line);
    const uint64_t key = derive_key(decoding_.seed, lines_done_++);
    const SplitLine& split = splits.emplace_back(divide(text, lines_done_));
    for (size_t i = 0; i < split.sentences.size(); ++i)
      sentences.push_back(
          prepare(tag, split.sentences[i], split.has_message, lines_done_, i == 0 ? key : derive_key(key, i)));
  }
  decode(sentences, on_split);
  std::vector<std::vector<Translation>> translations;
  for (std::span<const Sentence> rest = sentences; const SplitLine& split : splits) {
    std::vector<Translation>& best = translations.emplace_back(n_best_);
    for (int64_t rank = 0; rank < n_best_; ++rank) {
      std::vector<std::string> parts;
      size_t columns = 0;
      for (const Sentence& sentence : rest.first(split.sentences.size())) {
        parts.push_back(sentence.translations[rank].text);
        best[rank].log_probability += sentence.translations[rank].log_probability;
        if (!decoding_.wants_alignments) continue;
        append_alignment(best[rank].alignment, columns, sentence.translations[rank].alignment);
        columns += sentence.encoded.line().size();
      }
      best[rank].text = split.join(parts);
    }
    rest = rest.subspan(split.sentences.size());
  }
  return translations;
}

void Translator::report_troubles() const {
  if (halved_sources_.count() > 0) {
    log::warning_once(fmt::format(
        "a sentence of over {} tokens was translated in parts, which may not fit together: {}. Check the translation, "
        "or shorten the sentence.",
        sentence_limit(decoding_, longest_trained_), halved_sources_.list()));
  }
  if (long_sources_.count() > halved_sources_.count()) {
    log::warning_once(fmt::format(
        "this model was trained on lines of up to {} tokens, so it may leave out parts of far longer ones: {}. {}",
        longest_trained_, long_sources_.list(),
        decoding_.split_sentences ? "Shorten them."
                                  : "Split them into sentences, or set infer.split_sentences: true."));
  }
  if (lost_characters_.count() > 0) {
    log::warning_once(fmt::format(
        "characters that this model doesn't know may be missing or misplaced in the translation of {}. Check them. To "
        "teach it those characters, adapt it with init --checkpoint_path.",
        lost_characters_.list(kMostLinesNamed)));
  }
  if (cut_translations_.count() > 0) {
    log::warning("{} of {} translations were cut at params.maximum_decoding_length ({} tokens): {}.",
                 cut_translations_.count(), lines_done_, decoding_.maximum_decoding_length, cut_translations_.list());
  }
}

}  // namespace nmt
