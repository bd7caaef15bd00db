// LoadedModel::translate(): lines become sentences, those are searched in batches, and the results become lines again.

#include <ATen/Parallel.h>

#include <algorithm>

#include "base/parallel.h"
#include "base/utf8.h"
#include "scoring/metrics.h"
#include "segments/checks.h"
#include "text/protected_tokens.h"
#include "text/source_marks.h"
#include "translate/lost_variables.h"
#include "translate/sentence_search.h"

namespace nmt {
namespace {

// In a line that has markup, a term's & and < are text.
void escape_for_markup(std::string_view line, std::vector<FoundTerm>& terms) {
  static const Masker kMarkup({"markup"});
  const auto is_markup = [](const Placeholder& each) { return each.pattern > 0; };
  for (FoundTerm& term : terms) {
    for (std::string& text : term.translations) {
      if (text.find_first_of("&<") != std::string::npos && kMarkup.find(text).empty() &&
          std::ranges::any_of(kMarkup.find(line), is_markup))
        text = utf8::replace_all(utf8::replace_all(text, "&", "&amp;"), "<", "&lt;");
    }
  }
}

bool is_about_a_token(const Notice& notice) {
  return notice.kind >= Notice::Kind::kUntrainedMarkup && notice.kind <= Notice::Kind::kUntrainedToken;
}

// The work of one call. Its lines can be set and restored on several threads at once.
class Translator {
 public:
  Translator(const Ensemble& models, const ModelDescription& model, const TranslateOptions& options,
             const Shortlist* shortlist, const ClientWords& client, size_t lines)
      : pipeline_(model.pipeline),
        languages_(model.usage.languages),
        options_(options),
        glossary_(client.glossary.get()),
        memory_(client.memory.get()),
        takes_matches_(model.has_learnt(kMatchMark)),
        longest_trained_(model.usage.longest_source),
        encoder_(pipeline_, options, longest_trained_),
        search_(models, model, options, encoder_, shortlist, glossary_),
        target_prefix_(pipeline_.encode_prefix(Side::kTarget, options.prefixes.target).size()),
        lines_(lines) {}

  void set(size_t place, const Example& line) {
    auto& [source, sentences] = lines_[place];
    source = encoder_.encode(line.source);
    const auto [tags, text] = pipeline_.take_tags(Side::kSource, line.source);
    const bool is_clients = !names_other_language(tags, line.source);
    std::vector<Found> matches(source.sentences.size());
    if (memory_ != nullptr && is_clients) matches = find_matches(line, text, source);
    const uint64_t key = derive_key(options_.seed, line.line - 1);
    for (size_t i = 0; i < source.sentences.size(); ++i) {
      const Sentence& sentence = source.sentences[i];
      SentenceInWork& work = sentences.emplace_back(
          SentenceInWork{&sentence, line.line, i == 0 ? key : derive_key(key, i),
                         std::vector<Hypothesis>(options_.translations_wanted()), std::move(matches[i].exact)});
      const TextPair* const close = matches[i].close;
      if (close != nullptr && takes_matches_) work.match = masked_match(sentence, *close);
      if (!work.match.empty()) work.used_match = UsedMatch{close->source, close->target, matches[i].closeness};
      if (work.exact) work.used_match = UsedMatch{sentence.masked.original, *work.exact, 1, /*is_exact=*/true};
      if (glossary_ != nullptr && is_clients) work.terms = glossary_->find(sentence.recased);
      escape_for_markup(line.source, work.terms);
    }
  }

  void decode(const Batching& batching) {
    std::vector<SentenceInWork*> all;
    for (LineInWork& line : lines_) {
      for (SentenceInWork& sentence : line.sentences) all.push_back(&sentence);
    }
    search_.run(all, batching);
  }

  void restore(size_t place, TranslatedLine& result) const {
    const auto& [source, sentences] = lines_[place];
    if (source.is_halved) result.notices.push_back({Notice::Kind::kHalved});
    for (int64_t rank = 0; rank < options_.translations_wanted(); ++rank)
      result.best.push_back(restore_line(source.split, sentences, rank, rank == 0 ? &result : nullptr));
    for (const SentenceInWork& each : sentences) {
      result.exact_matches += each.exact ? 1 : 0;
      result.close_matches += each.match.empty() ? 0 : 1;
    }
    result.is_all_from_memory = !sentences.empty() && result.exact_matches == std::ssize(sentences);
    // The model hasn't read such a line, so it needn't know its placeholders.
    if (result.is_all_from_memory) std::erase_if(result.notices, is_about_a_token);
  }

 private:
  using Found = TranslationMemory::Found;
  struct LineInWork {
    SourceLine source;
    std::vector<SentenceInWork> sentences;
  };

  // A glossary and a memory are for one pair of languages.
  bool names_other_language(const std::string& tags, std::string_view line) const {
    const std::string& own = options_.prefixes.source;
    const std::string tag = first_word(tags);
    if (is_language_tag(tag)) return is_language_tag(own) && tag != own;
    const auto is_typed = [&](const LanguagePair& pair) {
      return !own.empty() && !pair.prefixes.source.empty() && !own.starts_with(pair.prefixes.source) &&
             utf8::trim(line).starts_with(pair.prefixes.source);
    };
    return languages_.signal == LanguageSignal::kRequest && std::ranges::any_of(languages_.pairs, is_typed);
  }

  // One for each sentence. A memory's unit may hold several, so the line stays whole if it matches better that way.
  std::vector<Found> find_matches(const Example& line, std::string_view text, SourceLine& source) const {
    const Found whole = memory_->find(text, line.context);
    const std::vector<std::string>& parts = source.split.sentences;
    if (parts.size() == 1 && parts.front() == text) return {whole};
    std::vector<Found> matches;
    double gain = 0;  // Of the whole over its parts.
    for (const std::string& part : parts)
      gain +=
          (whole.closeness - matches.emplace_back(memory_->find(part)).closeness) * static_cast<double>(part.size());
    if (!whole.exact && (!takes_matches_ || gain <= 0 || source.split.has_message || encoder_.is_too_long(text)))
      return matches;
    source = encoder_.encode_in_one_piece(line.source);
    return {whole};
  }

  // Empty if it is too long to be shown.
  std::string masked_match(const Sentence& sentence, const TextPair& unit) const {
    return encoder_.is_too_long(unit.target)
               ? ""
               : with_variables_of(sentence.masked.text,
                                   without_accelerator(pipeline_.masker.mask(unit), sentence.masked.text));
  }

  void add_notices(const SentenceInWork& sentence, const Hypothesis& hypothesis,
                   const UnknownCharacters::Restored& restored, Notices& notices) const {
    if (longest_trained_ > 0 && !sentence.exact &&
        std::ssize(sentence.plain->encoded.ids) > longest_familiar(longest_trained_))
      notices.push_back({Notice::Kind::kUnfamiliarLength});
    if (restored.is_in_doubt) notices.push_back({Notice::Kind::kLostCharacters});
    if (hypothesis.cut_short) notices.push_back({Notice::Kind::kCutTranslation});
    if (sentence.terms.empty() || (!sentence.exact && std::ranges::count(sentence.is_missed, true) == 0)) return;
    for (const size_t place : glossary_->missing(sentence.terms, restored.text)) {
      notices.push_back(
          {sentence.exact ? Notice::Kind::kMatchLacksTerm : Notice::Kind::kMissedTerm, sentence.terms[place].source});
    }
  }

  Assessment assess(const SentenceInWork& sentence, const Hypothesis& hypothesis, const std::string& text) const {
    static const TagRemover kTags(Masker({"markup"}));
    const auto plain = [&](const std::string& line) {
      return line.find_first_of("<&\xef") == std::string::npos ? line : kTags.remove(line);
    };
    const std::string source = plain(sentence.plain->masked.original);
    const std::string translation = plain(text);
    Assessment result{.bytes = utf8::trim(source).size(),
                      .match = sentence.used_match,
                      .is_all_from_memory = sentence.exact.has_value()};
    result.checks = check_translation(source, translation);
    if (hypothesis.cut_short) result.add(Check{Check::Kind::kOmission});
    for (const FoundTerm& term : sentence.terms) result.terms.push_back({term.source, term.translations.front()});
    for (const size_t place : glossary_ != nullptr ? glossary_->missing(sentence.terms, text) : std::vector<size_t>()) {
      result.terms[place].is_there = false;
      result.add(Check{Check::Kind::kTerm, result.terms[place].translation});
    }
    if (auto lost = check_variables(sentence.plain->masked.original, text)) result.add(std::move(*lost));
    const bool is_searched = !sentence.exact && !sentence.plain->encoded.ids.empty();
    result.confidence = confidence_of(is_searched ? likelihood_of(hypothesis) : Likelihood{0, 1, 1}, translation.size(),
                                      sentence.plain->masked.placeholders.size(), result.checks);
    return result;
  }

  Likelihood likelihood_of(const Hypothesis& hypothesis) const {
    static const Metric kChrf("chrf", {});
    static const TagRemover kTokens{Masker()};
    const auto text_of = [&](const TokenIds& tokens) { return Lines{kTokens.remove(pipeline_.target.decode(tokens))}; };
    Likelihood likelihood{hypothesis.log_probability,
                          hypothesis.probability_sum / static_cast<double>(hypothesis.tokens.size() + 1)};
    if (hypothesis.rivals.empty()) return likelihood;
    const Lines own = text_of(hypothesis.tokens);
    likelihood.agreement = 0;
    for (const TokenIds& rival : hypothesis.rivals)
      likelihood.agreement +=
          kChrf.score(own, std::array{text_of(rival)}) / 100 / static_cast<double>(hypothesis.rivals.size());
    return likelihood;
  }

  // `whole` is optional, and gets what there is to say of this translation.
  Translation restore_line(const SplitLine& split, std::span<const SentenceInWork> sentences, int64_t rank,
                           TranslatedLine* whole) const {
    Translation line;
    std::vector<std::string> parts;
    for (const SentenceInWork& each : sentences) {
      const Hypothesis& hypothesis = each.hypotheses[rank];
      UnknownCharacters::Restored restored = search_.text_of(each, hypothesis);
      if (whole != nullptr) add_notices(each, hypothesis, restored, whole->notices);
      if (whole != nullptr && options_.wants_assessments)
        whole->assessment.add(assess(each, hypothesis, restored.text));
      parts.push_back(std::move(restored.text));
      line.log_probability += hypothesis.log_probability;
      if (!options_.wants_alignments) continue;
      line.alignment.add(hypothesis.alignment, each.plain->encoded, target_prefix_);
      line.alignment.measure(pipeline_, each.plain->encoded.line(), hypothesis.tokens);
    }
    line.text = split.join(parts);
    return line;
  }

  const TextPipeline& pipeline_;
  const ModelLanguages& languages_;
  const TranslateOptions& options_;
  const Glossary* glossary_;  // These two are optional.
  const TranslationMemory* memory_;
  bool takes_matches_;
  int64_t longest_trained_;
  LineEncoder encoder_;
  SentenceSearch search_;
  size_t target_prefix_;
  std::vector<LineInWork> lines_;
};

}  // namespace

std::vector<TranslatedLine> LoadedModel::translate(std::span<const Example> lines, const TranslateOptions& options,
                                                   const Batching& batching, const ClientWords& client) const {
  const auto translate_once = [&](std::span<const Example> these, const TranslateOptions& own,
                                  const Batching& batches) {
    Translator translator(models_, description_, own, own.shortlist && shortlist_ ? &*shortlist_ : nullptr, client,
                          these.size());
    std::vector<TranslatedLine> results(these.size());
    parallel_for(these.size(), at::get_num_threads(), [&](size_t i) {
      translator.set(i, these[i]);
      results[i].notices = input_check_.check_source(these[i].source, own.prefixes.source);
    });
    translator.decode(batches);
    parallel_for(these.size(), at::get_num_threads(), [&](size_t i) { translator.restore(i, results[i]); });
    return results;
  };
  std::vector<TranslatedLine> results = translate_once(lines, options, batching);
  if (!description_.pipeline.takes_raw_text()) return results;  // Tokens such as %@@ only look like variables.
  const auto translate_again = [&](std::span<const Example> these) {
    TranslateOptions assessing = options;
    assessing.wants_assessments = true;
    assessing.wants_alignments = false;
    return translate_once(these, assessing, {batching.limit, batching.on_split});
  };
  for (const size_t place : recover_lost_variables(description_, lines, translate_again, results)) {
    if (options.wants_alignments) align_again(lines[place], options, batching, results[place]);
  }
  return results;
}

// The search's alignment is of another text than the one that the user gets.
void LoadedModel::align_again(const Example& line, const TranslateOptions& options, const Batching& batching,
                              TranslatedLine& result) const {
  for (Translation& each : result.best)
    each.alignment = score(std::array{Example{line.line, line.source, each.text}}, options, batching).front().alignment;
}

LineAnswer TranslatedLine::answer() const {
  LineAnswer answer{.assessment = assessment, .links = best.front().alignment.links()};
  for (const Translation& each : best) answer.texts.push_back(each.text);
  return answer;
}

}  // namespace nmt
