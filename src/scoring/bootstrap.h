#pragma once

#include "scoring/metrics.h"

namespace nmt {

constexpr int kBootstrapResamples = 1000;

struct ResampledScore {
  double score = 0;
  double mean = 0;
  double half_interval = 0;  // Of the middle 95% of the resamples.
  double p_value = 1;        // How often chance alone gives so large a difference from the first system.
};

// Paired bootstrap resampling (Koehn, 2004), by sacreBLEU's formulas. Each system has the counts of the same lines.
std::vector<ResampledScore> compare_systems(const Metric& metric, const std::vector<std::vector<LineCounts>>& systems,
                                            uint64_t seed);

}  // namespace nmt
