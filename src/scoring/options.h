#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/random.h"

namespace nmt {

// kAuto stands for the one that suits each set: see References::fit().
enum class BleuTokenizer : uint8_t { k13a, kIntl, kZh, kChar, kNone, kMecab, kAuto };

// In the order of the enumerators.
inline const std::vector<std::string> kBleuTokenizerNames = {"13a", "intl", "zh", "char", "none", "ja-mecab", "auto"};
inline const std::vector<std::string> kMetricNames = {"bleu", "chrf", "chrf++",
                                                      "ter"};  // Those that need only references.
inline const std::vector<std::string> kScorerNames = {"bleu", "chrf", "chrf++", "ter", "tags", "terms"};

struct ScoringConfig {
  BleuTokenizer tokenize = BleuTokenizer::kAuto;
  bool lowercase = false;
  bool removes_tags = false;  // Only for the signature: References does that.

  uint64_t key() const {
    return derive_key(static_cast<uint64_t>(tokenize), (lowercase ? 1 : 0) + (removes_tags ? 2 : 0));
  }
};

struct ExternalScorerConfig {
  std::string name;
  std::vector<std::string> command;
  bool higher_is_better = true;
  double timeout_seconds = 1800;
};

}  // namespace nmt
