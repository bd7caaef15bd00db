#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nmt {

enum class BleuTokenizer : uint8_t { k13a, kIntl, kZh, kChar, kNone, kMecab };

// In the order of the enumerators.
inline const std::vector<std::string> kBleuTokenizerNames = {"13a", "intl", "zh", "char", "none", "ja-mecab"};
inline const std::vector<std::string> kMetricNames = {"bleu", "chrf", "chrf++",
                                                      "ter"};  // Those that need only references.
inline const std::vector<std::string> kScorerNames = {"bleu", "chrf", "chrf++", "ter", "tags"};

struct ScoringConfig {
  BleuTokenizer tokenize = BleuTokenizer::k13a;
  bool lowercase = false;
};

struct ExternalScorerConfig {
  std::string name;
  std::vector<std::string> command;
  bool higher_is_better = true;
  double timeout_seconds = 1800;
};

}  // namespace nmt
