#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "spec/model_spec.h"

// The families of published models, and all that the program knows of each outside their converter.
namespace nmt {

enum class Family : uint8_t { kMarian, kM2m100, kT5 };

struct FamilyTraits {
  std::string_view model_type;  // As in config.json.
  Family family;
  bool overflows_float16;
  bool reads_any_language;  // Of those that it has a tag for.

  // For fine-tuning. Only T5's is measured. NLLB's follows SIL's silnlp, and Marian's is in the range that its users
  // report.
  double learning_rate;
  double label_smoothing;
  int64_t most_warmup_steps;
  double most_haste = 1;  // The rate's factor in a very short run.
};

inline constexpr std::array kFamilies = {FamilyTraits{"marian", Family::kMarian, false, false, 0.00005, 0.1, 100},
                                         FamilyTraits{"m2m_100", Family::kM2m100, false, true, 0.0002, 0.2, 1000},
                                         FamilyTraits{"t5", Family::kT5, true, true, 0.0005, 0, 10, 2},
                                         FamilyTraits{"mt5", Family::kT5, true, true, 0.0005, 0, 10, 2}};

// Null for any other type.
inline const FamilyTraits* traits_of(std::string_view model_type) {
  const auto* found = std::ranges::find(kFamilies, model_type, &FamilyTraits::model_type);
  return found != kFamilies.end() ? found : nullptr;
}

// The family whose layers are most like a model's.
inline const FamilyTraits& nearest_family(const ModelSpec& model) {
  const Family family = model.decoder.positions == PositionKind::kBuckets ? Family::kT5
                        : model.decoder.pre_norm                          ? Family::kM2m100
                                                                          : Family::kMarian;
  return *std::ranges::find(kFamilies, family, &FamilyTraits::family);
}

}  // namespace nmt
