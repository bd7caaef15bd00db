#pragma once

#include "batch/batch.h"
#include "model/ensemble.h"
#include "model/top_tokens.h"

namespace nmt {

// For each pair, with a row for each label and a column for each source token. It is the mean over the heads, and over
// the models, of the attention in the decoder's last layer but one, which aligns best (Garg et al., 2019).
std::vector<Alignment> align(const Ensemble& models, const Batch& batch);

}  // namespace nmt
