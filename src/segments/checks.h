#pragma once

#include "segments/assessment.h"
#include "text/masker.h"

namespace nmt {

// What the two texts alone can show: a changed number, repetition, a copy or a likely omission. Both are one sentence,
// without tags.
std::vector<Check> check_translation(const std::string& source, const std::string& translation);

// What the search knows of a translation.
struct Likelihood {
  double log_probability = 0;
  double mean_probability = 0;  // Of its tokens.
  double agreement = 0.85;  // Its mean chrF against the beam's next best, from 0 to 1. This is usual, for lack of any.
};

// From 0 to 1. Its parts are means, so a long translation is not the worse for its length. `bytes` are the
// translation's without its `tags`.
double confidence_of(const Likelihood& likelihood, size_t bytes, size_t tags, const std::vector<Check>& checks);

const Masker& variables_and_markup();

// A variable or a tag of the source that the translation lacks. Both are as the user sees them.
std::optional<Check> check_variables(const std::string& source, const std::string& translation,
                                     const Masker& variables = variables_and_markup());

}  // namespace nmt
