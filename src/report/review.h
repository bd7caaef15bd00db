#pragma once

#include <string>
#include <vector>

#include "data/validation_set.h"
#include "scoring/references.h"
#include "terms/glossary.h"

namespace nmt {

struct SampleTranslation {
  std::string source;
  std::string translation;
  std::string reference;
};

// The lines whose sources have from `shortest` to `longest` characters.
struct LengthGroup {
  int64_t shortest = 0;
  int64_t longest = 0;
  int64_t lines = 0;
  double bleu = 0;
};

// What a person would look at in the translations of one validation set.
struct Review {
  std::string set;
  int64_t step = 0;
  std::vector<SampleTranslation> first;
  std::vector<SampleTranslation> worst;  // By chrF, from the lowest up. None is a copy of its reference.
  std::vector<LengthGroup> by_length;    // Up to five, of about equal size. Empty without `scores_bleu`.
  std::vector<TermScore::Missed> missed_terms;
};

// `predictions` has a line for each of the set's, or none.
Review review_translations(const ValidationSet& set, const Lines& predictions, const References& references,
                           const ScoringConfig& scoring, bool scores_bleu, int64_t step);

}  // namespace nmt
