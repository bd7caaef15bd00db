// LoadedModel::translate(): lines become sentences, those are searched in batches, and the results become lines again.

#include <algorithm>

#include "base/utf8.h"
#include "text/protected_tokens.h"
#include "text/source_marks.h"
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

// The work of one call.
class Translator {
 public:
  Translator(const Ensemble& models, const ModelDescription& model, const TranslateOptions& options,
             const Shortlist* shortlist, const ClientWords& client)
      : pipeline_(model.pipeline),
        options_(options),
        glossary_(client.glossary ? &*client.glossary : nullptr),
        memory_(client.memory ? &*client.memory : nullptr),
        takes_matches_(model.has_learnt(kMatchMark)),
        longest_trained_(model.usage.longest_source),
        encoder_(pipeline_, options, longest_trained_),
        search_(models, model, options, encoder_, shortlist, glossary_),
        target_prefix_(pipeline_.encode_prefix(Side::kTarget, options.prefixes.target).size()) {}

  void add(const Example& line) {
    SourceLine& source = lines_.emplace_back(encoder_.encode(line.source));
    const auto [tags, text] = pipeline_.take_tags(Side::kSource, line.source);
    const bool is_clients = !names_other_language(tags);
    std::vector<Found> matches(source.sentences.size());
    if (memory_ != nullptr && is_clients) matches = find_matches(line.source, text, source);
    const uint64_t key = derive_key(options_.seed, line.line - 1);
    for (size_t i = 0; i < source.sentences.size(); ++i) {
      const Sentence& sentence = source.sentences[i];
      SentenceInWork& work = sentences_.emplace_back(
          SentenceInWork{&sentence, line.line, i == 0 ? key : derive_key(key, i),
                         std::vector<Hypothesis>(options_.translations_wanted()), std::move(matches[i].exact)});
      if (matches[i].close != nullptr && takes_matches_) work.match = masked_match(sentence, *matches[i].close);
      if (glossary_ != nullptr && is_clients) work.terms = glossary_->find(sentence.recased);
      escape_for_markup(line.source, work.terms);
    }
  }

  void decode(const Batching& batching) { search_.run(sentences_, batching); }

  // `results` has one for each line.
  void restore(std::span<TranslatedLine> results) const {
    std::span<const SentenceInWork> rest = sentences_;
    for (size_t i = 0; i < lines_.size(); ++i) {
      const std::span own = rest.first(lines_[i].sentences.size());
      rest = rest.subspan(own.size());
      if (lines_[i].is_halved) results[i].notices.push_back({Notice::Kind::kHalved});
      for (int64_t rank = 0; rank < options_.translations_wanted(); ++rank) {
        Notices of_others;
        results[i].best.push_back(restore_line(lines_[i].split, own, rank, rank == 0 ? results[i].notices : of_others));
      }
      for (const SentenceInWork& each : own) {
        results[i].exact_matches += each.exact ? 1 : 0;
        results[i].close_matches += each.match.empty() ? 0 : 1;
      }
    }
  }

 private:
  using Found = TranslationMemory::Found;

  // A glossary and a memory are for one pair of languages.
  bool names_other_language(const std::string& tags) const {
    const std::string tag = first_word(tags);
    return is_language_tag(tag) && is_language_tag(options_.prefixes.source) && tag != options_.prefixes.source;
  }

  // One for each sentence. A memory's unit may hold several, so the line stays whole if it matches better that way.
  std::vector<Found> find_matches(const std::string& line, std::string_view text, SourceLine& source) const {
    const Found whole = memory_->find(text);
    const std::vector<std::string>& parts = source.split.sentences;
    if (parts.size() == 1 && parts.front() == text) return {whole};
    std::vector<Found> matches;
    double gain = 0;  // Of the whole over its parts.
    for (const std::string& part : parts)
      gain +=
          (whole.closeness - matches.emplace_back(memory_->find(part)).closeness) * static_cast<double>(part.size());
    if (!whole.exact && (!takes_matches_ || gain <= 0 || source.split.has_message || encoder_.is_too_long(text)))
      return matches;
    source = encoder_.encode_in_one_piece(line);
    return {whole};
  }

  // Empty if it is too long to be shown.
  std::string masked_match(const Sentence& sentence, const TextPair& unit) const {
    return encoder_.is_too_long(unit.target) ? ""
                                             : with_variables_of(sentence.masked.text, pipeline_.masker.mask(unit));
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

  Translation restore_line(const SplitLine& split, std::span<const SentenceInWork> sentences, int64_t rank,
                           Notices& notices) const {
    Translation line;
    std::vector<std::string> parts;
    for (const SentenceInWork& each : sentences) {
      const Hypothesis& hypothesis = each.hypotheses[rank];
      UnknownCharacters::Restored restored = search_.text_of(each, hypothesis);
      add_notices(each, hypothesis, restored, notices);
      parts.push_back(std::move(restored.text));
      line.log_probability += hypothesis.log_probability;
      if (options_.wants_alignments) line.alignment.add(hypothesis.alignment, each.plain->encoded, target_prefix_);
    }
    line.text = split.join(parts);
    return line;
  }

  const TextPipeline& pipeline_;
  const TranslateOptions& options_;
  const Glossary* glossary_;  // These two are optional.
  const TranslationMemory* memory_;
  bool takes_matches_;
  int64_t longest_trained_;
  LineEncoder encoder_;
  SentenceSearch search_;
  size_t target_prefix_;
  std::deque<SourceLine> lines_;
  std::vector<SentenceInWork> sentences_;  // Of all the lines, in order.
};

}  // namespace

std::vector<TranslatedLine> LoadedModel::translate(std::span<const Example> lines, const TranslateOptions& options,
                                                   const Batching& batching, const ClientWords& client) const {
  Translator translator(models_, description_, options, options.shortlist && shortlist_ ? &*shortlist_ : nullptr,
                        client);
  std::vector<TranslatedLine> results;
  for (const Example& line : lines) {
    translator.add(line);
    results.push_back({{}, input_check_.check_source(line.source, options.prefixes.source)});
  }
  translator.decode(batching);
  translator.restore(results);
  return results;
}

}  // namespace nmt
