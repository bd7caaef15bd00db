#pragma once

#include "segments/assessment.h"

namespace nmt {

// What the two texts alone can show: a changed number, repetition, a copy or a likely omission. Both are one sentence,
// without tags.
std::vector<Check> check_translation(const std::string& source, const std::string& translation);

// What the search knows of a translation.
struct Likelihood {
  double log_probability = 0;
  double mean_probability = 0;  // Of its tokens.
};

// From 0 to 1. Both of its parts are means, so a long translation is not the worse for its length. `bytes` are the
// translation's, without tags.
double confidence_of(const Likelihood& likelihood, size_t bytes, const std::vector<Check>& checks);

}  // namespace nmt
