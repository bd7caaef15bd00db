#pragma once

#include <optional>
#include <unordered_set>

#include "clean/judge.h"
#include "clean/rules.h"

namespace nmt {

// The keys of the pairs whose target a model finds no likelier after its own source than after another. Nothing if
// there are too many to score, or if the model can't tell either.
std::optional<std::unordered_set<uint64_t>> misaligned_by_model(const Sample& sample, const Agreement& agreement,
                                                                const LossFunction& losses);

}  // namespace nmt
