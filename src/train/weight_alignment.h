#pragma once

#include "dist/tensor_exchange.h"
#include "formats/metrics_log.h"
#include "train/learner.h"

namespace nmt {

// Workers apply the same gradients, but unlike processors may round the step differently. This compares checksums of
// their weights. If any differs, all take the first worker's weights, moments and average. It allocates no tensor
// memory.
Event align_weights(TensorExchange& exchange, const Learner& learner, int64_t step);

}  // namespace nmt
