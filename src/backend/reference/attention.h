#pragma once

#include "backend/backend.h"

// The attention methods of the reference Backend. Relative positions have no other backend.
namespace nmt::reference {

// Shaw et al. (2018): a vector is added to each key and value, by its clipped distance from the query.
// All are float32 [2 * farthest + 1, depth]. Without `keys` there are none; without gradients they are frozen.
struct RelativePositions {
  Tensor keys;
  Tensor values;
  Tensor key_gradients;
  Tensor value_gradients;
};

Tensor attention(const QueryKeyValue& input, const AttentionLayout& layout, const RelativePositions& relative = {});
void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, const Tensor& context_gradient,
                        const QueryKeyValue& gradients, const RelativePositions& relative = {});
// With relative positions, each query stands at the last of its rows, and all have as many.
Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible, int64_t heads,
                        const RelativePositions& relative = {});

}  // namespace nmt::reference
