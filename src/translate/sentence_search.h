#pragma once

#include <map>

#include "text/line_encoder.h"
#include "translate/client_words.h"
#include "translate/loaded_model.h"
#include "translate/required_terms.h"

namespace nmt {

struct SentenceInWork {
  const Sentence* plain;
  int64_t line;
  uint64_t sampling_key;
  std::vector<Hypothesis> hypotheses;  // A blank sentence keeps empty ones, and so does one with an exact match.

  std::optional<std::string> exact;            // From the memory.
  std::string match;                           // The masked translation of a close one, or empty.
  std::optional<UsedMatch> used_match;         // Either, as the memory has it.
  std::vector<FoundTerm> terms;                // In `plain->recased`.
  std::vector<bool> is_missed;                 // By term: whether a search has left it out.
  std::map<std::string, std::string> numbers;  // By translation: one that stands for it in the source.
  std::optional<Sentence> changed;             // With hints and the match, if there are any.

  const Sentence& given() const { return changed ? *changed : *plain; }
};

// Finds the hypotheses of sentences, with their terms.
//
// The first search only shows the model its hints. A sentence that then lacks a term is searched again with
// a stand-in in the term's place: the translation, which a model copies and fits the sentence around, or else a number.
// Where that fails too, the search itself requires the stand-in. With the term still in the source, it would mostly
// write the model's own word beside the client's.
// A sentence whose translation only repeats its close match is searched again without that.
class SentenceSearch {
 public:
  // `shortlist` and `glossary` may be null.
  SentenceSearch(const Ensemble& models, const ModelDescription& model, const TranslateOptions& options,
                 const LineEncoder& encoder, const Shortlist* shortlist, const Glossary* glossary);

  void run(std::span<SentenceInWork* const> sentences, const Batching& batching) const;

  // Of one hypothesis.
  UnknownCharacters::Restored text_of(const SentenceInWork& sentence, const Hypothesis& hypothesis) const;

 private:
  enum class Attempt : uint8_t { kHints, kStandIns, kRequiring };
  using Sentences = std::vector<SentenceInWork*>;

  std::string stand_in_for(const FoundTerm& term, SentenceInWork& sentence) const;
  void prepare(SentenceInWork& sentence) const;
  bool drop_copied_match(SentenceInWork& sentence) const;
  bool note_missed_terms(SentenceInWork& sentence) const;
  RequiredTerms required_terms(const SentenceInWork& sentence) const;
  void search(Sentences sentences, Attempt attempt, const Batching& batching) const;
  void search_together(std::span<SentenceInWork*> batch, Attempt attempt) const;

  const Ensemble& models_;
  const TextPipeline& pipeline_;
  const TranslateOptions& options_;
  const LineEncoder& encoder_;
  const Shortlist* shortlist_;
  const Glossary* glossary_;
  TokenIds target_prefix_;
  bool takes_hints_;
  bool has_one_vocabulary_;
};

}  // namespace nmt
