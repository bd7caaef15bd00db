#pragma once

#include <span>
#include <string>
#include <string_view>

#include "config/config.h"

namespace nmt {

struct CorpusScore {
  double score = 0;  // 0 to 100.
  std::string signature;
};

// sacreBLEU's BLEU, chrF or chrF++ (one of kScorerNames) of detokenized lines, with one reference each.
CorpusScore score_corpus(std::string_view scorer, std::span<const std::string> hypotheses,
                         std::span<const std::string> references, const ScoringConfig& options);

}  // namespace nmt
