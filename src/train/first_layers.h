#pragma once

#include "model/transformer.h"

namespace nmt {

// Moves the layers' random weights towards what training would otherwise have to find first: attention to the source
// passes on the embeddings that it sees, and with rotary positions, self-attention looks at a token's neighbours.
// Stacks with post-norm stay as they are.
void start_layers(const Transformer& model);

}  // namespace nmt
