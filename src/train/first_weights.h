#pragma once

#include "data/corpus.h"
#include "model/transformer.h"

namespace nmt {

// For `model.initialization: counts`, on a model that has its random weights. The output bias gets the tokens'
// frequencies, and tokens that the corpus uses alike get like embeddings, which the layers are set to use.
void start_from_counts(const Transformer& model, const Corpus& corpus, uint64_t seed, int threads);

}  // namespace nmt
