#pragma once

#include <optional>

#include "autotune/what_fits.h"

namespace nmt {

struct UpdateTiming {
  double seconds_for_a_pair = 0;  // Forward and backward.
  double seconds_for_a_step = 0;  // Of the optimizer.
};

// Gives `trainable` random weights, and times it on pairs of that shape for a second or so. Nothing if it doesn't fit.
// `drawn_tokens` are those of a sampled softmax.
std::optional<UpdateTiming> time_update(TrainableModel& trainable, PairShape shape, int64_t update_tokens,
                                        int64_t drawn_tokens, int64_t host_limit);

}  // namespace nmt
