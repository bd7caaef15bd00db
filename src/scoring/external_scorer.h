#pragma once

#include <optional>

#include "scoring/metrics.h"

namespace nmt {

// Runs the user's command, without a shell, with three files after its arguments: the sources, the translations and the
// references. The score is the last word that it prints. Any failure gives a warning and no score. A stop signal
// ends the command at once, and gives no score.
std::optional<double> run_external_scorer(const ExternalScorerConfig& scorer, const Lines& sources,
                                          const Lines& translations, const Lines& references);

}  // namespace nmt
