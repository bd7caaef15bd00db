#include "translate/sentence_search.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/error.h"
#include "base/parallel.h"
#include "base/utf8.h"
#include "batch/micro_batches.h"
#include "decode/search.h"
#include "matches/match_index.h"
#include "text/plain_marks.h"
#include "text/source_marks.h"
#include "translate/constraints.h"

namespace nmt {
namespace {

constexpr int kSearchesThatRequireTerms = 3;  // One may lose a term that the one before it had.
// An unlikely term costs the same in any translation. A length penalty would reward those that spread it over more
// words.
constexpr double kMostPenaltyForTerms = 0.6;
constexpr int kFirstNumberForATerm = 582;  // Far from those that UnknownCharacters takes.

// A model can't be trusted to escape these, so such a term has a number from the start.
bool has_markup_signs(const std::string& text) { return text.find_first_of("&<") != std::string::npos; }

// The number may have got a suffix, as in "582nd", or may touch a word.
std::string with_term_for(const std::string& number, const std::string& translation, std::string_view text) {
  std::string result;
  for (size_t at = text.find(number); at != std::string_view::npos; at = text.find(number)) {
    result.append(text.substr(0, at));
    text.remove_prefix(at + number.size());
    const size_t suffix =
        std::ranges::find_if_not(text, [](char each) { return each >= 'a' && each <= 'z'; }) - text.begin();
    if (suffix <= 2) text.remove_prefix(suffix);
    result += (!result.empty() && std::isalpha(static_cast<uint8_t>(result.back())) != 0 ? " " : "") + translation +
              (suffix > 2 ? " " : "");
  }
  return result.append(text);
}

}  // namespace

SentenceSearch::SentenceSearch(const Ensemble& models, const ModelDescription& model, const TranslateOptions& options,
                               const LineEncoder& encoder, const Shortlist* shortlist, const Glossary* glossary)
    : models_(models),
      pipeline_(model.pipeline),
      options_(options),
      encoder_(encoder),
      shortlist_(shortlist),
      glossary_(glossary),
      target_prefix_(pipeline_.encode_prefix(Side::kTarget, options.prefixes.target)),
      takes_hints_(model.has_learnt(kHintMarks.front())),
      has_one_vocabulary_(glossary != nullptr && pipeline_.source.vocabulary() == pipeline_.target.vocabulary()) {}

// A model that can't copy the translation gets a number instead, as for unknown characters. Empty if it can do neither.
std::string SentenceSearch::stand_in_for(const FoundTerm& term, SentenceInWork& sentence) const {
  const std::string& translation = term.translations.front();
  const auto can_copy = [&](const std::string& text) {
    return knows(pipeline_.source, text) && knows(pipeline_.target, text);
  };
  const bool may_be_miscounted = translation.ends_with("++");
  if (has_one_vocabulary_ && can_copy(translation) && !has_markup_signs(translation) && !may_be_miscounted)
    return translation;
  if (const auto found = sentence.numbers.find(translation); found != sentence.numbers.end()) return found->second;
  const auto is_taken = [&](const std::string& digits) {
    const auto has_it = [&](const std::string& text) { return text.find(digits) != std::string::npos; };
    return has_it(sentence.plain->masked.original) || has_it(sentence.plain->text) || has_it(sentence.match) ||
           std::ranges::any_of(sentence.numbers | std::views::values, has_it) ||
           std::ranges::any_of(sentence.terms,
                               [&](const FoundTerm& each) { return has_it(each.translations.front()); });
  };
  int number = kFirstNumberForATerm;
  while (is_taken(std::to_string(number))) ++number;
  return can_copy(std::to_string(number)) ? sentence.numbers[translation] = std::to_string(number) : "";
}

void SentenceSearch::prepare(SentenceInWork& sentence) const {
  std::vector<TermHint> hints;
  for (size_t i = 0; i < sentence.terms.size(); ++i) {
    const auto& [begin, end, source, translations, follows_term] = sentence.terms[i];
    if (std::string stand_in = sentence.is_missed[i] ? stand_in_for(sentence.terms[i], sentence) : "";
        !stand_in.empty()) {
      hints.push_back({begin, end, std::move(stand_in), /*replaces=*/true});
    } else if (takes_hints_ && knows(pipeline_.source, translations.front())) {
      hints.push_back({begin, end, translations.front()});
    }
  }
  const std::string& text = sentence.plain->recased;
  if (hints.empty() && sentence.match.empty()) return sentence.changed.reset();
  sentence.changed = encoder_.with_text(*sentence.plain, with_hints(text, hints),
                                        sentence.match.empty() ? "" : match_suffix(text, sentence.match));
}

UnknownCharacters::Restored SentenceSearch::text_of(const SentenceInWork& sentence,
                                                    const Hypothesis& hypothesis) const {
  if (sentence.exact) return {*sentence.exact};
  LineAlignment attention;
  if (options_.replace_unknown_target)
    attention.add(hypothesis.alignment, sentence.plain->encoded, target_prefix_.size());
  UnknownCharacters::Restored restored = encoder_.restore(
      options_.replace_unknown_target ? *sentence.plain : sentence.given(), hypothesis.tokens, attention.strongest());
  for (const auto& [translation, number] : sentence.numbers) {
    const bool takes_capitals = sentence.plain->is_in_capitals && !has_markup_signs(translation);
    restored.text = with_term_for(
        number, takes_capitals ? utf8::to_upper(translation, options_.languages.target) : translation, restored.text);
  }
  return restored;
}

// The line has other words than its match, so the same translation has most likely ignored them.
bool SentenceSearch::drop_copied_match(SentenceInWork& sentence) const {
  if (!sentence.used_match || sentence.used_match->closeness == 1) return false;
  const std::string translation = pipeline_.target.decode(sentence.hypotheses.front().tokens);
  if (words_to_match(translation) != words_to_match(sentence.match)) return false;
  sentence.match.clear();
  sentence.used_match.reset();
  return true;
}

// A term is missed wherever it stands, since nothing says which of its places was left out.
bool SentenceSearch::note_missed_terms(SentenceInWork& sentence) const {
  bool lacks_any = false;
  for (size_t rank = 0; rank < sentence.hypotheses.size() && !sentence.terms.empty(); ++rank) {
    for (const size_t place : glossary_->missing(sentence.terms, text_of(sentence, sentence.hypotheses[rank]).text)) {
      lacks_any = true;
      for (size_t i = 0; i < sentence.terms.size(); ++i)
        sentence.is_missed[i] = sentence.is_missed[i] || sentence.terms[i].source == sentence.terms[place].source;
    }
  }
  return lacks_any;
}

RequiredTerms SentenceSearch::required_terms(const SentenceInWork& sentence) const {
  const int64_t usual =
      std::max(std::ssize(sentence.hypotheses.front().tokens), std::ssize(sentence.plain->encoded.ids));
  RequiredTerms required(pipeline_.target, glossary_->target_inflection(),
                         std::min(usual * 3 / 2 + 10, options_.maximum_decoding_length * 3 / 4));
  std::map<std::vector<std::string>, std::pair<int, bool>> uses;  // How often, and whether it was missed.
  for (size_t i = 0; i < sentence.terms.size(); ++i) {
    auto& [times, is_missed] = uses[sentence.terms[i].translations];
    ++times;
    is_missed = is_missed || sentence.is_missed[i];
  }
  for (const auto& [translations, use] : uses) {
    const auto number = sentence.numbers.find(translations.front());
    if (use.second)
      required.add(number != sentence.numbers.end() ? std::vector{number->second} : translations, use.first);
  }
  return required;
}

void SentenceSearch::search_together(std::span<SentenceInWork*> batch, Attempt attempt) const {
  const bool requires_terms = attempt == Attempt::kRequiring;
  PackedSentences source;
  std::vector<uint64_t> keys;
  std::vector<RequiredTerms> terms;
  // A published model has learnt to write the unknown token for the characters that it lacks.
  SearchRules rules{target_prefix_, /*bans_unknown=*/pipeline_.has_subwords() && !options_.replace_unknown_target};
  for (const SentenceInWork* each : batch) {
    source.add(each->given().encoded.ids);
    rules.plain_source.add(each->plain->encoded.ids);
    keys.push_back(each->sampling_key);
    if (requires_terms) terms.push_back(required_terms(*each));
    if (shortlist_ != nullptr && !requires_terms)
      rules.shortlists.add(shortlist_->tokens_for(each->given().encoded.ids));
  }
  rules.wants_tokens = requires_terms;
  rules.constrain = [&](ExtendFunction extend) {
    extend = without_source_marks(std::move(extend), pipeline_, source);
    if (pipeline_.masker.is_on()) extend = keeping_placeholders(std::move(extend), pipeline_, rules.plain_source);
    return requires_terms ? requiring_terms(std::move(extend), terms) : extend;
  };
  TranslateOptions options = options_;
  if (requires_terms) options.sampling_topk = 1;
  if (attempt != Attempt::kHints) options.length_penalty = std::min(options.length_penalty, kMostPenaltyForTerms);
  auto results = decode_batch(models_, source, options, keys, rules);
  for (size_t i = 0; i < batch.size(); ++i) {
    if (!requires_terms || std::isfinite(results[i].back().score)) batch[i]->hypotheses = std::move(results[i]);
  }
}

// By length, so that a batch ends together.
void SentenceSearch::search(Sentences sentences, Attempt attempt, const Batching& batching) const {
  constexpr int64_t kCostOfRequiring = 3;  // Such a search has more hypotheses.
  parallel_for(sentences.size(), at::get_num_threads(), [&](size_t i) { prepare(*sentences[i]); });
  std::ranges::stable_sort(sentences, {}, [](const SentenceInWork* each) { return each->plain->encoded.ids.size(); });
  std::vector<int64_t> costs;
  for (const SentenceInWork* each : sentences) {
    const int64_t tokens = std::ssize(each->given().encoded.ids);
    costs.push_back(
        cost_in(batching.limit.unit, {tokens * (attempt == Attempt::kRequiring ? kCostOfRequiring : 1), 0}));
  }
  const auto all = static_cast<double>(total_cost(costs, {0, std::ssize(costs)}));
  const auto search_part = [&](IndexRange part) {
    search_together(std::span(sentences).subspan(part.begin, part.size()), attempt);
    if (batching.on_progress)
      batching.on_progress(attempt != Attempt::kHints ? 1
                                                      : static_cast<double>(total_cost(costs, {0, part.end})) / all);
  };
  if (const auto failed = run_in_micro_batches(costs, batching.limit.size, search_part, batching.on_split)) {
    throw RunError(
        "out of memory while translating line {} alone ({} tokens, beam {}). Free some memory or raise "
        "train.memory_limit; or lower params.beam_width, or split the line.",
        sentences[*failed]->line, sentences[*failed]->given().encoded.ids.size(), options_.beam_width);
  }
}

void SentenceSearch::run(std::span<SentenceInWork* const> sentences, const Batching& batching) const {
  Sentences open;
  for (SentenceInWork* each : sentences) {
    for (const FoundTerm& term : each->terms) each->is_missed.push_back(has_markup_signs(term.translations.front()));
    if (!each->exact && !each->plain->encoded.ids.empty()) open.push_back(each);
  }
  const auto close_those_with_all_terms = [&](Attempt attempt) {
    parallel_for(open.size(), at::get_num_threads(), [&](size_t i) {
      const std::vector<bool> earlier = open[i]->is_missed;
      if (!note_missed_terms(*open[i]) || (attempt == Attempt::kRequiring && open[i]->is_missed == earlier))
        open[i] = nullptr;
    });
    std::erase(open, nullptr);
  };
  const auto search_open = [&](Attempt attempt) {
    search(open, attempt, batching);
    close_those_with_all_terms(attempt);
  };
  search(open, Attempt::kHints, batching);
  Sentences copied;
  std::ranges::copy_if(open, std::back_inserter(copied),
                       [&](SentenceInWork* each) { return drop_copied_match(*each); });
  search(copied, Attempt::kHints, {batching.limit, batching.on_split});
  close_those_with_all_terms(Attempt::kHints);
  search_open(Attempt::kStandIns);
  for (int round = 0; round < kSearchesThatRequireTerms; ++round) search_open(Attempt::kRequiring);
}

}  // namespace nmt
