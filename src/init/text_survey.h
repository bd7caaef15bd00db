#pragma once

#include <span>

#include "io/pair_reader.h"

namespace nmt {

// What a sample says of one language. Lengths are guesses at the number of subwords.
struct TextSurvey {
  std::string script;  // The commonest, by ICU's name. Japanese counts as one.
  bool has_spaces = true;
  int64_t alphabet = 0;  // Different characters.
  double mean_length = 0;
  int64_t long_length = 0;  // One line in 200 is longer.
  bool has_capitals = false;
  bool is_lowercased = false;  // Its script has capitals, and it has none.
  bool is_tokenized = false;
};

TextSurvey survey_text(std::span<const TextPair> sample, std::string TextPair::* side);

// The shares of the sources that have a match among the others, and that have one of 70% or more. They are masked.
std::pair<double, double> shares_with_matches(std::span<const TextPair> sample);

// The kinds of data.placeholders that are common enough in the sources to be learnt.
std::vector<std::string> placeholder_kinds_in(std::span<const TextPair> sample);

}  // namespace nmt
