#pragma once

#include <vector>

#include "io/corpora.h"

namespace nmt {

// The text that `init` is given for one pair of languages.
struct TranslationDirection {
  std::string source_language;  // Both are empty if they are unknown.
  std::string target_language;
  std::vector<ParallelFiles> training;
  std::vector<ParallelFiles> validation;
  std::vector<ParallelFiles> test;
};

// In the order of their first corpora. Where there is only one, text of unknown languages belongs to it.
std::vector<TranslationDirection> directions_of(const std::vector<ParallelFiles>& training,
                                                const std::vector<ParallelFiles>& validation,
                                                const std::vector<ParallelFiles>& test);

}  // namespace nmt
