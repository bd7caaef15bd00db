#pragma once

#include "translate/loaded_model.h"

namespace nmt {

// With assessments.
using TranslateLines = std::function<std::vector<TranslatedLine>(std::span<const Example>)>;

// A model without placeholders sees %s, {name} and <b> as text, and may drop or change one. Each line of `results` for
// which it did is translated again as a segment of a translator's file is, where every one comes back.
// Returns the places of those lines.
std::vector<size_t> recover_lost_variables(const ModelDescription& model, std::span<const Example> lines,
                                           const TranslateLines& translate, std::span<TranslatedLine> results);

}  // namespace nmt
