#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nmt {

enum class BleuTokenizer : uint8_t { k13a, kIntl, kZh, kChar, kNone };

// In the order of the enumerators.
inline const std::vector<std::string> kBleuTokenizerNames = {"13a", "intl", "zh", "char", "none"};
inline const std::vector<std::string> kMetricNames = {"bleu", "chrf", "chrf++"};  // Those that need only references.
inline const std::vector<std::string> kScorerNames = {"bleu", "chrf", "chrf++", "tags"};

struct ScoringConfig {
  BleuTokenizer tokenize = BleuTokenizer::k13a;
  bool lowercase = false;
};

}  // namespace nmt
