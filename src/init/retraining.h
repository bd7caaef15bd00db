#pragma once

#include "clean/kept_pairs.h"

namespace nmt {

// What `retrain` asks of `init`. The first corpus is then an earlier project's training text.
struct Retraining {
  Prefixes general_prefixes;  // Of that project's general set, which may be for other languages.
};

// Refuses new corpora that bring nothing. Where they translate a source anew, its old pairs are left out.
void add_new_text(std::vector<std::vector<KeptPairs>>& directions);

}  // namespace nmt
